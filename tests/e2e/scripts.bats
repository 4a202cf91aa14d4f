#!/usr/bin/env bats
# What scripts rely on: selectors, waiting, repeating a command, JSON, and the exit status.
# shellcheck source=tests/e2e/lib/backends.bash
source "$BATS_TEST_DIRNAME/lib/backends.bash"
load lib/jobs

setup() {
  test_begin 3G
  cd "$SANDBOX" || return
}

teardown() {
  [[ -z ${HELPER:-} ]] || { kill "$HELPER" && wait "$HELPER"; } || true
  cd / && jobs_end
}

# small NAME [OPTION...]
small() {
  orlop create "$1" --size 320Mi --class small "${@:2}"
}

start_with_class() {
  agent_start "$@"
  make_class small thin=true
}

names() {
  orlop get "$@" -o name | sed 's|.*/||' | xargs
}

# manifests SIZE [ANNOTATION]
manifests() {
  cat <<EOF
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: own}
provisioner: csi.orlop.io
allowVolumeExpansion: true
parameters: {thin: "true"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: db
  annotations: {orlop.io/mount-path: $SANDBOX/db, ${2:-}}
spec:
  storageClassName: own
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: $1}}
EOF
}

# completes WORD...: the choices for the last.
completes() {
  COMP_WORDS=(orlop "$@") COMP_CWORD=$#
  _orlop
  echo "${COMPREPLY[*]}"
}

@test "labels are set and removed, and select what is listed, described and deleted" {
  start_with_class
  for name in a b c; do small "$name"; done
  orlop label pvc a b app=shop
  run -0 orlop label pvc/b tier=cache 'example.com/empty='
  equals "$output" "persistentvolumeclaim/b labeled"
  equals "$(names pvc -l app=shop)" "a b"
  equals "$(names pvc -l 'app=shop,tier!=cache')" a
  equals "$(names pvc,sc -l 'tier in (cache, web)')" b
  equals "$(names pvc -l '!app')" c
  equals "$(orlop describe pvc -l tier | grep ^Name:)" "Name:               b"

  # One object that has another value stops the change of all.
  run -1 orlop label pvc --all tier=web
  says 'b: tier is "cache" already: --overwrite'
  equals "$(names pvc -l tier)" b
  run -0 orlop label pvc -l app=shop tier=web --overwrite
  run -0 orlop label pvc a tier=web
  says unchanged
  orlop label pvc b tier-
  equals "$(names pvc -l tier=web)" a
  run -1 orlop label pvc a 'note=two words'
  says "metadata.labels"
  run -2 orlop label pvc app=other
  says "give names, -l LABELS or --all"
  run -2 orlop label pvc a
  says "KEY=VALUE sets"

  orlop get pvc -l app=new -w -o name >seen 3>&- &
  HELPER=$!
  orlop label pvc a other=yes
  orlop label pvc c app=new
  await grep -q /c seen
  equals "$(sort -u seen)" persistentvolumeclaim/c

  for selector in '' ' ' 'app=(' 'a b'; do
    run -2 orlop delete pvc -l "$selector"
  done
  run -2 orlop delete pvc c -l app=shop
  run -0 orlop delete pvc -l app=none
  says "No resources found"
  orlop delete pvc -l app=shop
  equals "$(names pvc)" c
}

@test "annotate keeps any text, checks settings, and returns once they hold" {
  start_with_class
  small db
  note=$'a=b "c", 0750 \xc3\xa9-'
  orlop annotate pvc db "note=$note"
  field_is pvc db .metadata.annotations.note "$note"
  run -2 orlop annotate pvc db $'note=\xff' --overwrite
  says "not UTF-8"
  run -1 orlop annotate pvc db orlop.io/grow-limt=1Gi
  says "orlop.io/grow-limit"
  orlop annotate pvc db "orlop.io/mount-path=$SANDBOX/db" orlop.io/protect=true
  mountpoint db
  run -1 orlop delete pvc db
  orlop annotate pvc db orlop.io/mount-path- orlop.io/protect-
  [[ ! -e db ]]
  orlop delete pvc db
}

@test "wait ends when it is true, when it cannot become so, and at its timeout" {
  start_with_class
  orlop wait pvc db --for create >waited 3>&- &
  HELPER=$!
  run -1 orlop wait pvc db --for condition=Ready
  says '"db" not found'
  run -1 orlop wait pvc -l app=none --for condition=Ready
  says "no persistentvolumeclaims match"
  run -1 orlop wait pvc db --for create --timeout 200ms
  says "it does not exist"
  small db --mount db --no-wait
  orlop wait pvc/db --for=condition=ready
  mountpoint db
  wait "$HELPER" && HELPER=
  equals "$(<waited)" "persistentvolumeclaim/db condition met"

  run -1 orlop wait pvc db --for 'jsonpath={.status.capacity.storage}=400Mi' --timeout 1s
  says "it is 320Mi"
  orlop grow db 400Mi --no-wait
  orlop wait pvc --all --for 'jsonpath={.status.capacity.storage}=400Mi'
  at_least "$(size_mib db)" 320
  orlop wait pvc db --for 'jsonpath={.metadata.annotations.orlop\.io/mount-path}'
  orlop wait pvc db --for 'jsonpath=.spec.accessModes[0]=ReadWriteOnce'
  orlop wait pvc db --for condition=Resizing=false
  run -2 orlop wait pvc db --for 'jsonpath={.status.conditions[?(@.type=="A")]}'
  says "only keys and indexes"
  run -2 orlop wait pvc db --for ready
  says "condition=TYPE"
  run -2 orlop wait pvc db --for condition=Ready=yes

  snapshot=$(orlop snapshot db --no-wait -o name)
  orlop wait "$snapshot" --for 'jsonpath={.status.readyToUse}=true'
  make_job good true
  make_job bad false
  orlop wait job good --for condition=complete
  run -1 orlop wait job bad --for condition=complete --timeout 0
  says "has ended as Failed"

  run -1 orlop wait pvc db --for delete --timeout 200ms
  says "still exists"
  orlop delete pvc db --no-wait
  orlop wait pvc db --for delete
  equals "$(names pvc)" ""
  orlop wait pvc db --for delete
}

@test "diff shows what apply would change, and delete -f takes away what it made" {
  start_with_class
  manifests 320Mi >app.yaml
  run -1 orlop diff -f app.yaml
  says $'--- pvc db (stored)\n+++ pvc db (applied)'
  says "+  name: db"
  equals "$(names pvc)" ""
  orlop apply -f app.yaml
  run -0 orlop diff -f app.yaml
  equals "$output" ""
  run -1 orlop diff -f - < <(manifests 350Mi 'note: "a\u001bb"')
  equals "$(grep '^[-+] ' <<<"$output")" '+    note: "a\eb"
-      storage: 320Mi
+      storage: 350Mi'
  # Growth is no drift, since apply keeps it.
  orlop grow db 400Mi
  run -0 orlop diff -f app.yaml
  run -2 orlop diff -f - < <(manifests 1GB)
  says "nothing was compared"

  small other
  run -1 orlop delete -f app.yaml -f - < <(manifests 320Mi | sed 's/name: db/name: gone/; 1,7d')
  says "<stdin>:1: persistentvolumeclaim/gone: not found"
  run -1 orlop delete -f - < <(manifests 320Mi | sed 's/name: db/namespce: shop\n  &/')
  says "nothing was deleted"
  run -1 orlop -n shop delete -f app.yaml

  # A claim that stays keeps its snapshot, which would go before it, and its class.
  orlop snapshot db kept
  orlop set db --protect on
  run -1 orlop delete -f app.yaml -f <(orlop get snapshots -o yaml)
  says 'is protected: first run "orlop set db --protect off"'
  orlop delete snapshot kept
  orlop set db --protect off
  run -1 script -qec 'orlop delete -f app.yaml' /dev/null <<<n
  says "storageclass.storage.k8s.io/own and what follows it are not deleted"
  mountpoint db
  run -0 orlop delete -f app.yaml
  equals "$output" $'persistentvolumeclaim/db deleted\nstorageclass.storage.k8s.io/own deleted'
  run -0 orlop delete -f app.yaml --ignore-not-found
  equals "$output" ""
  orlop get pv,pvc -o yaml | orlop delete -f -
  nothing_left
}

@test "a missing object differs from a missing agent" {
  run -1 orlop get pvc db --ignore-not-found
  says "orlopd is not running"
  run -1 orlop delete pvc db --ignore-not-found
  run -1 orlop wait pvc db --for delete
  run -2 orlop diff -f - < <(manifests 320Mi)
  start_with_class
  for format in name json wide; do
    run -0 orlop get pvc db --ignore-not-found -o "$format"
    equals "$output" ""
  done
  run -1 orlop get pvc db
  small db
  equals "$(names pvc gone db --ignore-not-found)" db
  equals "$(orlop get pvc gone db --ignore-not-found -o json | jq -r .kind)" List
  orlop delete pvc gone db --ignore-not-found
  nothing_left
}

@test "create --if-not-exists can be repeated, but not for a claim that will not do" {
  start_with_class
  pids=()
  for _ in 1 2 3 4; do
    small db --mount db --limit 1Gi --if-not-exists 3>&- &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
  write_data db
  orlop grow db 400Mi
  orlop set db --limit 2Gi
  run -0 small db --mount db --limit 1Gi --if-not-exists
  says "exists already: 400Mi, mounted at $SANDBOX/db"
  says "grow-limit is 2Gi, not 1Gi"
  run -1 small db --mount elsewhere --if-not-exists
  says "mount-path is $SANDBOX/db, not"
  run -1 orlop create db --size 1Gi --if-not-exists
  says "orlop grow db 1Gi"
  run -1 orlop create db --size 320Mi --class standard --if-not-exists
  says "not with --class standard: it has small"
  run -1 small db --mount db
  says "already exists"
  data_intact db

  orlop snapshot db once
  orlop create copy --from-snapshot once --if-not-exists
  orlop delete snapshot once
  run -0 orlop create copy --from-snapshot once --if-not-exists
  equals "$output" "persistentvolumeclaim/copy exists already: 400Mi"
  run -0 orlop create db --from-claim copy --if-not-exists
  says "keeps its own data: nothing is copied from copy"

  volume=$(field pvc db .spec.volumeName)
  orlop set db --reclaim retain
  orlop delete pvc db
  for _ in 1 2; do orlop create db --volume "$volume" --mount db --if-not-exists; done
  data_intact db
  run -1 orlop create copy --volume "$volume" --if-not-exists
  says "not with --volume"

  new_disk two 80M 'label: gpt\n,32M\n,32M\n'
  adopt=(orlop create disk --format --fs-type ext4 --if-not-exists --device)
  for _ in 1 2; do "${adopt[@]}" "${DISK}p1" --mount disk; done
  run -1 "${adopt[@]}" "${DISK}p2" --mount disk
  says "is not on ${DISK}p2"
  orlop unmount disk
  "${adopt[@]}" "${DISK}p1"
  run -1 "${adopt[@]}" "${DISK}p2"
}

@test "each command that reports can do so in JSON" {
  run -1 orlop doctor -o json
  equals "$(jq -c '[.errors, .items[-1].source]' <<<"$output")" '[1,"agent"]'
  equals "$(orlop version -o json | jq .agent)" null
  start_with_class
  small db --mount db
  make_cronjob nightly '{"schedule": "@yearly"}' true
  orlop version -o json | jq -e '.client.version == .agent.version'
  orlop doctor -o json | jq -e '.errors == 0 and any(.items[]; .severity == "ok")'
  orlop describe pvc db -o json | jq -e --arg path "$SANDBOX/db" '.items[0] | .state == "Ready" and
    .object.metadata.name == "db" and .volume.consumers[0].path == $path and (.events | length > 0)'
  orlop describe cronjob -o json | jq -e '.items[0].object.spec.schedule == "@yearly"'
  orlop describe pool -o json | jq -e '.items | length > 0'
  orlop describe job -o json | jq -e '.items == []'
  orlop snapshot db first -o json | jq -e .status.readyToUse
  equals "$(orlop run nightly -o name)" "$(orlop get job -o name)"
  equals "$(orlop schedule @daily --zone UTC --after 2030-01-01T12:00:00Z --count 2 -o json | jq -c .)" \
    '{"items":["2030-01-02T00:00:00Z","2030-01-03T00:00:00Z"]}'
  cron=$(orlop plugin list -o json | jq -r '.items[] | select(.name == "cron").file')
  orlop plugin info "$cron" -o json | jq -e '.interfaces.schedule.has == ["claims", "next"] and
    any(.settings[]; .name == "dst")'
  orlop plugin check "$cron" --expression @daily -o json |
    jq -e '.failed == 0 and .passed == ([.items[] | select(.result == "passed")] | length) and .passed > 0'
  for command in 'get pvc' events top stats recover; do
    # shellcheck disable=SC2086 # some are two words
    orlop $command -o json | jq -e 'type == "object"'
  done
  for command in doctor version 'describe pvc' stats top 'plugin list' 'snapshot db' 'run nightly'; do
    # shellcheck disable=SC2086
    run -2 orlop $command -o or
    says "is not a format: use "
  done
}

@test "an owner may be named, and losing the name unmounts nothing" {
  agent_start
  run -1 orlop apply -f - < <(manifests 320Mi 'orlop.io/mount-owner: "daemon:no-such-group"')
  says 'there is no group "no-such-group"'
  manifests 320Mi "orlop.io/mount-owner: \"daemon:$(id -gn nobody)\"" | orlop apply -f -
  equals "$(stat -c %u:%g db)" "$(id -u daemon):$(id -g nobody)"
  orlop annotate pvc db orlop.io/mount-owner=:root --overwrite
  equals "$(stat -c %U:%g db)" daemon:0
  orlop annotate pvc db orlop.io/mount-owner=nobody --overwrite
  orlop move db --size 310Mi
  field_is pvc db '.metadata.annotations["orlop.io/mount-owner"]' nobody
  chown 7 db
  write_data db
  agent_stop
  agent_start
  orlop wait pvc db --for condition=Ready
  equals "$(stat -c %u db)" 7

  # With no service to refuse it, this stands for a user who was removed before a reboot.
  agent_stop
  agent_start --set plugins.mounts.enabled=false
  orlop annotate pvc db orlop.io/mount-owner=no-such-user --overwrite
  agent_stop
  release_under "$SANDBOX"
  agent_start
  data_intact db
  await has_event FailedMount 'there is no user "no-such-user"'
  orlop annotate pvc db orlop.io/mount-owner=daemon --overwrite
  equals "$(stat -c %U db)" daemon
}

@test "names are completed, and another tool's word leads to the command" {
  start_with_class
  small data
  small logs -n shop
  orlop snapshot data daily
  # shellcheck source=etc/completion.bash
  source "$ORLOP_SOURCE/etc/completion.bash"
  equals "$(completes wa)" wait
  equals "$(completes grow '')" data
  equals "$(completes grow -n shop '')" logs
  equals "$(completes grow data m)" max
  equals "$(completes revert --discard data '')" daily
  equals "$(completes export '')" "data snapshot/daily"
  equals "$(completes export -o file d)" data
  equals "$(completes create new --from-snapshot '')" daily
  equals "$(completes create new --from-claim = d)" data
  equals "$(completes create new --class s)" "small standard"
  equals "$(completes create new --mount '')" ""
  equals "$(completes delete sn)" snapshot
  equals "$(completes delete snapshot daily '')" daily
  equals "$(completes label pvc/)" pvc/data
  equals "$(completes plugin c)" "crd check"
  equals "$(completes get --ig)" --ignore-not-found

  run -2 orlop notify test
  says "comes with the plugin notify, which is not running"
  run -2 orlop set data --docker on
  says "comes with the plugin docker"
  run -2 orlop set data --from-claim logs
  [[ $output != *plugin* ]]
  run -2 orlop resize data 2Gi
  says 'did you mean grow?'
  says 'move: '
  for pair in rm:delete ls:get rollback:revert shrink:move df:top descibe:describe; do
    run -2 orlop "${pair%:*}"
    says "did you mean ${pair#*:}?"
  done
}
