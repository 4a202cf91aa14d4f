#!/usr/bin/env bats
# Every way in gets the same checks, and every mistake gets a line.

load lib/common
load lib/faults

CLAIMS=/api/v1/namespaces/default/persistentvolumeclaims
VOLUMES=/api/v1/persistentvolumes

setup() {
  test_begin 4G
  cd "$SANDBOX" || return
}

teardown() {
  cd / && test_end
}

# annotated NAME KEY VALUE [JQ-FILTER]: prints a claim. KEY follows "orlop.io/".
annotated() {
  claim "$1" 300Mi ".metadata.annotations[\"orlop.io/$2\"] = \"$3\" | ${4:-.}"
}

# post PATH: the object on standard input, as a plain write.
post() {
  api "$1" -H 'Content-Type: application/json' --data-binary @-
}

# waiting NAME PATH: stores a claim whose class is missing, so that it is never mounted.
waiting() {
  annotated "$1" mount-path "$2" '.spec.storageClassName = "later"' | post "$CLAIMS" >/dev/null
}

# volume NAME HANDLE: prints a PersistentVolume on a disk.
volume() {
  jq -n --arg name "$1" --arg handle "$2" '{apiVersion: "v1", kind: "PersistentVolume",
    metadata: {$name}, spec: {capacity: {storage: "32Mi"}, accessModes: ["ReadWriteOnce"],
    csi: {driver: "csi.orlop.io", volumeHandle: $handle, volumeAttributes: {type: "block"}}}}'
}

count() {
  api "$1" | jq '.items | length'
}

# refused_every_way KEY VALUE TEXT: on a new claim, and on the claim "plain".
refused_every_way() {
  local path
  run -1 orlop apply -f - < <(annotated new "$1" "$2")
  says "$3"
  equals "${#lines[@]}" 1
  run -22 post "$CLAIMS" < <(annotated new "$1" "$2")
  says "$3"
  for path in "$CLAIMS/plain" "$CLAIMS/plain/status"; do
    run -22 api "$path" -X PATCH -d "{\"metadata\":{\"annotations\":{\"orlop.io/$1\":\"$2\"}}}"
    says "$3"
    run -22 api "$path" -X PUT -d "$(api "$CLAIMS/plain" |
      jq ".metadata |= (del(.resourceVersion) | .annotations[\"orlop.io/$1\"] = \"$2\")")"
    says "$3"
  done
}

@test "a mount path is judged by where its links lead, whichever way it comes" {
  mkdir real-state pending
  ln -s real-state "$STATE"
  agent_start
  orlop create plain --size 300Mi
  orlop create data --size 300Mi --mount data
  ln -s . here && ln -s /proc proc && ln -s /sys/kernel sys && ln -s /dev dev && ln -s gone broken
  waiting first "$SANDBOX/here/pending/a/b"

  refused_every_way mount-path "$SANDBOX/real-state/volumes/x" 'state folder'
  refused_every_way mount-path "$SANDBOX/here/state" 'state folder'
  refused_every_way mount-path "$SANDBOX/proc/x" "/proc is the kernel's"
  refused_every_way mount-path "$SANDBOX/sys/x" "/sys is the kernel's"
  refused_every_way mount-path "$SANDBOX/dev/x" "/dev is the kernel's"
  refused_every_way mount-path "$SANDBOX/broken/x" 'leads nowhere'
  refused_every_way mount-path "$SANDBOX/here/data" 'data is mounted at'
  refused_every_way mount-path "$SANDBOX/here/data/x" 'data is mounted at'
  for path in pending/a pending/a/b pending/a/b/c here/here/pending/a/b; do
    refused_every_way mount-path "$SANDBOX/$path" 'the claim first is to be mounted at'
  done
  run -22 patch_claim data "{\"metadata\":{\"annotations\":{\"orlop.io/mount-path\":\"$SANDBOX/here/data/x\"}}}"
  run -1 orlop apply -f - < <(annotated a mount-path "$SANDBOX/x" && annotated b mount-path "$SANDBOX/here/x/y")
  says 'the claim a is to be mounted at'
  equals "$(count "$CLAIMS")" 3

  agent_stop
  agent_start
  annotated new mount-path "$SANDBOX/pending/a" >new.json
  await not orlop apply --dry-run -f new.json
  # A neighbour is fine, and so is a path that its claim has given up.
  annotated beside mount-path "$SANDBOX/here/pending/a/bb" | orlop apply -f -
  mountpoint pending/a/bb
  orlop delete pvc first
  orlop mount plain pending/a/b
}

@test "annotations and sizes are checked whichever way they come" {
  agent_start
  orlop create plain --size 300Mi
  refused_every_way mountPath /a 'did you mean orlop.io/mount-path?'
  refused_every_way grow-limt 1Gi 'did you mean orlop.io/grow-limit?'
  refused_every_way protected true 'did you mean orlop.io/protect?'
  refused_every_way mount-as-a-surprise yes 'no such annotation: there are'
  run -0 orlop apply --dry-run -f - < <(annotated new favourite-colour red)
  says 'favourite-colour: no such annotation'
  refused_every_way protect yes 'orlop.io/protect must be'
  refused_every_way mount-mode rwx 'must be octal'
  refused_every_way grow-limit 512m 'did you mean 512Mi?'
  annotated new protect true | orlop apply --dry-run -f -

  # The class that cannot grow draws a warning, which must not hide the refusal.
  orlop apply -f - <<<'{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fixed}, provisioner: csi.orlop.io}'
  run -22 post "$CLAIMS" < <(annotated new grow-limit 100Mi '.spec.storageClassName = "fixed"')
  says 'below the size'
  run -22 post "$CLAIMS" < <(claim new 512000m)
  says 'did you mean 512000Mi?'
  run -22 post "$VOLUMES" < <(volume new /dev/null | jq '.spec.capacity.storage = "512m"')
  says 'did you mean 512Mi?'
  run -0 api "$CLAIMS?dryRun=All" -i -d "$(claim new 1Gi '.spec.storageClass = "fixed"')"
  says 'spec.storageClass: unknown field'
}

@test "a claim that was stored with mistakes can still be edited and deleted" {
  agent_start --set plugins.mounts.enabled=false --set plugins.autogrow.enabled=false
  annotated old mount-mode rwx '.metadata.annotations["orlop.io/grow-step"] = "lots"' | orlop apply -f -
  agent_stop
  agent_start
  patch_claim old '{"metadata":{"labels":{"a":"b"}}}'
  run -22 patch_claim old '{"metadata":{"annotations":{"orlop.io/mount-owner":"no-such-user"}}}'
  run -22 patch_claim old '{"metadata":{"annotations":{"orlop.io/grow-step":"more"}}}'
  orlop delete pvc old
}

@test "of several writes at once for one path, one is stored" {
  agent_start
  ln -s . here
  local racers=()
  for i in 1 2 3 4; do
    orlop create "cli$i" --size 300Mi --mount same --no-wait 3>&- &
    racers+=($!)
    annotated "api$i" mount-path "$SANDBOX/here/same/$(seq -s / "$i")" | post "$CLAIMS" 3>&- &
    racers+=($!)
  done
  wait "${racers[@]}" || true
  equals "$(count "$CLAIMS")" 1
}

@test "a check that hangs holds up no other write, and loses the path to one that passes" {
  agent_start --set "plugin_dirs=$ORLOP_BUILD/tests/plugins/slow-check:$ORLOP_BUILD/lib/orlop"
  mkfifo pipe
  annotated slow mount-path "$SANDBOX/same" ".metadata.annotations[\"test/wait-for\"] = \"$SANDBOX/pipe\"" >slow.json
  orlop apply -f slow.json >slow.log 2>&1 3>&- &
  local slow=$! writer
  # This returns once the check has begun, which then lasts until the pipe is closed.
  exec {writer}>pipe
  orlop create quick --size 300Mi --mount same
  exec {writer}>&-
  not wait "$slow"
  grep 'the claim quick is to be mounted at' slow.log
  equals "$(count "$CLAIMS")" 1
}

@test "a disk gets one PersistentVolume, under whatever names and however they come" {
  agent_start
  truncate -s 64M disk.img
  mkfs.ext4 -q disk.img
  local disk racers=()
  disk=$(losetup --find --show disk.img)
  for i in 1 2 3 4; do ln -s "$disk" "name$i"; done
  run -1 orlop apply -f - < <(volume a "$disk" && volume b "$disk")
  says 'the PersistentVolume a has that volumeHandle'
  run -1 orlop apply -f - < <(volume a "$disk" && volume b "$SANDBOX/name1")
  says 'the PersistentVolume a has that storage'
  for i in 1 2 3 4; do
    volume "v$i" "$SANDBOX/name$i" | post "$VOLUMES" 3>&- &
    racers+=($!)
  done
  wait "${racers[@]}" || true
  equals "$(count "$VOLUMES")" 1
}

@test "a size with a fraction is rounded up, and comes back through get and apply" {
  agent_start
  orlop create data --size 0.3Gi --limit 1.2Gi --mount data
  orlop grow data 0.4Gi
  (($(orlop get pvc data -o json | jq -r .status.capacity.storage | numfmt --from=auto) >= 429496730))
  claim other 0.3Gi | orlop apply -f -
  field_is pvc other .spec.resources.requests.storage 322122547200m
  orlop get pvc other -o yaml | orlop apply -f -
}

@test "a first manifest applies to a claim that has grown past it" {
  agent_start
  orlop create data --size 300Mi
  orlop grow data 600Mi
  run -0 orlop apply -f - < <(claim data 300Mi)
  says 'keeps that size'
  field_is pvc data .spec.resources.requests.storage 600Mi
  claim data 300Mi | orlop apply -f -
}

@test "each mistake in a manifest gets one line, whoever finds it" {
  agent_start
  cat >all.yaml <<'END'
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: a
  annotations:
    orlop.io/mount-path: relative
    orlop.io/mount-mode: rwx
    orlop.io/grow-limit: lots
    orlop.io/grow-step: 0%
    orlop.io/protcet: "true"
spec:
  accessModes: [ReadWriteOnce]
  volumeMode: Files
  storageClassName: golden
  colour: red
  resources: {requests: {storage: 10GB}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: b}
spec:
  schedule: "61 * * * *"
  concurrencyPolicy: Sometimes
  successfulJobsHistoryLimit: -1
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
    containers: [{name: c, image: host, command: [date]}]}}}}
END
  run -1 orlop apply -f all.yaml
  equals "$(grep -o 'all.yaml:[0-9]*' <<<"$output" | cut -d: -f2 | sort -n | xargs)" \
    '6 7 8 9 10 13 14 15 16 22 23 24'
  says 'nothing was applied, because of 12 mistakes'
  equals "$(count "$CLAIMS")" 0

  agent_stop
  run -1 orlop apply -f all.yaml
  says 'because of 2 mistakes'
}

@test "a plain write is told its wrong types, wrong values and wrong annotations at once" {
  agent_start
  run -22 post "$CLAIMS" < <(annotated a mount-mode rwx \
    '.spec.volumeMode = "Files" | .spec.resources.requests.storage = "10GB"')
  equals "$(grep '^{' <<<"$output" | jq '.details.causes | length')" 3
}

@test "a configuration that libconfig would misread, or take minutes over, is refused" {
  config_refused() {
    run -1 timeout 60 orlopd --check-config --state-dir "$STATE" -c /dev/stdin
    says "$1"
  }
  config_refused ':2001: a file may have at most 2000 settings' < <(seq -f 'k%g=1;' 90000)
  config_refused 'nested more than 16' < <(yes 'a={' | head -n 5000)
  config_refused 'longer than 64' < <(seq -f "$(printf 'k%.0s' {1..400})%g=1;" 2000)
  config_refused ':2: this comment never ends' <<<$'workers = 2;\n/* old\nlog_level = "debug";'
  config_refused ':1: this string never ends' <<<'workers = 2; "'
  config_refused ':1: there is a NUL byte here' < <(iconv -t UTF-16LE <<<'workers = 2;')
  config_refused ':2: workers' < <(iconv -t UTF-32 <<<$'\r\nworkers = "many";')
  config_refused workers <<<'workers = 4294967298;'
  # What only looks like settings does not count.
  { yes '# a = { "b' | head -n 3000 && echo 'node_name = "a"; /* = " */'; } >fine.conf
  orlopd --check-config --state-dir "$STATE" -c fine.conf
}
