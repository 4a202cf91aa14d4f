#!/usr/bin/env bats
# The orlop command as people use it, and as they misuse it.
load lib/common

setup() {
  test_begin 3G
  cd "$SANDBOX" || return
}

teardown() {
  [[ -z ${HELPER:-} ]] || { kill "$HELPER" && wait "$HELPER"; } || true
  cd / && test_end
}

# All that a command could change.
snapshot() {
  orlop get sc,pv,pvc -A -o json | jq -c '.items[] | [.kind, .metadata.name, .metadata.annotations, .spec]'
  mounts_under "$SANDBOX"
  loops_under "$SANDBOX"
  find "$SANDBOX" -xdev -path "$STATE" -prune -o -print -o -type f | sort
  find "$STATE" -xdev -type f -size +50M -printf '%p %s\n' | sort
}

# refused STATUS TEXT ARGUMENT...
refused() {
  run "-$1" orlop --timeout 60s "${@:3}"
  says "$2"
}

# claim NAME SIZE [SPEC-LINE]
claim() {
  printf '%s\n' --- 'apiVersion: v1' 'kind: PersistentVolumeClaim' "metadata: {name: $1}" 'spec:' \
    "  resources: {requests: {storage: $2}}" "  accessModes: [${ACCESS:-ReadWriteOnce}]" "  ${3:-}"
}

# class NAME PARAMETERS [PROVISIONER]
class() {
  printf '%s\n' --- 'apiVersion: storage.k8s.io/v1' 'kind: StorageClass' "metadata: {name: $1}" \
    "provisioner: ${3:-csi.orlop.io}" 'allowVolumeExpansion: true' 'parameters:' "  $2"
}

# on_terminal INPUT COMMAND
on_terminal() {
  script --quiet --return --command "$2" /dev/null <<<"$1"
}

@test "bad input gets its cause and changes nothing" {
  agent_start
  orlop create data --size 320Mi --mount data
  mkdir full && touch full/file
  before=$(snapshot)

  refused 1 'did you mean 10Gi?' create new --size 10GB
  refused 1 'did you mean 512Mi?' create new --size 512m
  refused 1 'above zero' create new --size 0
  refused 2 'such as --size 1Gi' create new
  refused 1 'lower' create Bad_Name --size 320Mi
  refused 1 'already exists' create data --size 320Mi
  refused 1 'standard' create new --size 320Mi --class standrad
  refused 1 'free' create new --size 1Ti --mount new
  refused 1 'data' create new --size 320Mi --mount data
  refused 1 'not empty' create new --size 320Mi --mount full
  says 'mv '
  refused 1 'no user "no-such-user"' create new --size 320Mi --mount new --owner no-such-user
  refused 1 'below --size' create new --size 1Gi --limit 512Mi
  refused 1 'cannot shrink' grow data 310Mi
  refused 1 'cannot shrink' grow data -1Mi
  refused 1 'free' grow data 1Ti
  refused 1 'did you mean data?' grow date 1Gi
  refused 1 'add -n default' -n shop unmount data
  refused 1 'orlop unmount data' mount data elsewhere
  refused 1 '"other" not found' delete pvc data other
  refused 1 'not found' delete pvc ''
  refused 1 'not found' delete pvc data/status
  refused 2 'name what is to be deleted' delete pvc
  refused 2 'retain or delete' set data --reclaim maybe

  # The sound first document is not written either.
  refused 1 '<stdin>:16: ' apply -f - < <(claim good 320Mi && class bad 'fsTyp: xfs')
  says fsType
  refused 1 'dataSource' apply -f - < <(claim good 320Mi && claim bad 1Gi \
    'dataSource: {apiGroup: example.com, kind: Backup, name: data}')
  refused 1 'ReadWriteMany' apply -f - < <(ACCESS=ReadWriteMany claim bad 320Mi)
  says '<stdin>:7: '
  refused 1 '<stdin>:14: spec.resources.requests.storage' apply -f - < <(claim good 1Gi && claim bad 1GB)
  refused 1 'given twice' apply -f - < <(claim good 320Mi && claim good 320Mi)
  refused 1 'no object' apply -f /dev/null
  refused 1 'No such file' apply -f missing.yaml
  orlop apply --dry-run -f - < <(claim good 320Mi)

  equals "$(snapshot)" "$before"
}

@test "no daemon, no root and no mkfs are each explained" {
  refused 1 'orlopd is not running' get pvc
  says 'sudo orlopd'
  refused 1 'sudo orlopd' doctor
  says 'ok       privileges'
  run -0 orlop version

  # The agent alone sees mkfs.xfs covered by a file that cannot be run.
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount sh -c 'mount --bind /dev/null "$0" && exec "$@"' "$(command -v mkfs.xfs)" \
    orlopd -c /dev/null --state-dir "$STATE" --socket "$ORLOP_SOCKET" >>"$LOG" 2>&1 3>&- &
  # shellcheck disable=SC2034 # the sandbox stops it
  AGENT_PID=$!
  await api /readyz
  before=$(snapshot)
  refused 1 'mkfs.xfs' create data --size 320Mi --mount data
  equals "$(snapshot)" "$before"

  # By a descriptor, since the build may lie where only root can look.
  as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/9)
  run -1 "${as_nobody[@]}" get pvc 9<"$(command -v orlop)"
  says 'again with sudo'
  run -1 "${as_nobody[@]}" doctor 9<"$(command -v orlop)"
  says 'not run as root'
}

@test "a volume is made, grown, moved, kept and deleted" {
  agent_start
  run -0 orlop create data --size 320Mi --mount 'größe 1' --owner 1234:root --mode 750
  says "created: 320Mi, mounted at $SANDBOX/größe 1"
  equals "$(stat -c '%u:%g %a' 'größe 1')" '1234:0 750'
  write_data 'größe 1' 1

  # A request that got past the checks fails, and can be lowered but not withdrawn.
  api /api/v1/namespaces/default/persistentvolumeclaims/data -X PATCH \
    -H 'Content-Type: application/merge-patch+json' -d '{"spec":{"resources":{"requests":{"storage":"1Ti"}}}}'
  await has_event VolumeResizeFailed
  refused 1 'lowered but not withdrawn' grow data 320Mi
  orlop grow data +80Mi
  run -0 orlop grow pvc/data +25%
  says 'grown: 500Mi'
  run -0 orlop grow data 500Mi
  says unchanged
  run -0 orlop describe pvc data
  [[ $output =~ State:\ +Ready && $output =~ Source:\ +/dev/loop && $output =~ 'größe 1 ('.*'): mounted' ]]
  says FileSystemResizeSuccessful

  sleep 300 5<'größe 1/data' 3>&- &
  HELPER=$!
  await grep -x sleep "/proc/$HELPER/comm"
  refused 1 "$HELPER" unmount data
  says sleep
  kill "$HELPER" && { wait "$HELPER" || HELPER=; }
  orlop unmount data
  not mountpoint -q 'größe 1'

  run -0 orlop grow data 600Mi
  says mount
  run -0 orlop mount data again
  says '600Mi, mounted at'
  orlop mount data again --read-only
  not touch again/file
  data_intact again

  run -1 on_terminal n 'orlop delete pvc data'
  says 'Delete data and all its data (600Mi at '
  data_intact again
  orlop set data --reclaim retain
  run -0 on_terminal '' 'orlop delete pvc data'
  says 'the data is kept'
  volume=$(orlop get pv -o name)
  mkdir full && touch full/file
  refused 1 'not empty' create back --volume "${volume#*/}" --mount full
  field_is pv "${volume#*/}" .status.phase Released
  orlop create back --volume "${volume#*/}" --mount again
  refused 1 'belongs to a claim' create thief --volume "${volume#*/}"
  data_intact again
  orlop set back --reclaim delete
  run -0 orlop delete --yes "$volume"
  says 'goes with its claim: "orlop delete pvc back"'
  data_intact again
  on_terminal y 'orlop delete pvc back'
  nothing_left
}

@test "manifests apply from folders and from get, and get shows them" {
  agent_start
  orlop get pvc -A --watch >watched 2>&1 3>&- &
  HELPER=$!
  mkdir manifests
  for example in claim class; do
    sed "s|/srv/|$SANDBOX/|; s|1Gi|300Mi|" "$ORLOP_SOURCE/etc/examples/$example.yaml" \
      >"manifests/$example.yaml"
  done
  { class theirs 'type: gp3' ebs.csi.aws.com && printf -- '---\napiVersion: v1\nkind: Secret\n'; } |
    sed 's/$/\r/' | iconv -t UTF-16 >manifests/foreign.yml
  echo 'not a manifest' >manifests/README

  run -0 orlop apply -f manifests
  says 'persistentvolumeclaim/photos created'
  says 'warning: manifests/foreign.yml:2: storageclass.storage.k8s.io/theirs: skipped'
  says 'warning: manifests/foreign.yml:10: secret/: skipped'
  equals "$(findmnt -no FSTYPE photos) $(stat -c '%u %a' photos)" 'btrfs 1000 750'
  await grep -E '^default +photos +Bound' watched
  run -0 orlop apply -f manifests/class.yaml
  says 'persistentvolumeclaim/photos unchanged'

  run -0 orlop get pvc data -o wide
  [[ ${lines[0]} =~ ^NAME\ +STATUS\ +VOLUME\ +CAPACITY\ +ACCESS\ MODES\ +STORAGECLASS ]]
  [[ ${lines[1]} =~ ^data\ +Bound\ +pvc-[-0-9a-f]+\ +512Mi\ +RWO\ +standard.*10Gi\ +$SANDBOX/data$ ]]
  run -0 orlop get sc,pv
  says 'standard (default)'
  says default/photos
  run -0 orlop events
  says persistentvolumeclaim/data
  run -0 orlop plugin list
  [[ $output =~ loop\ +loop\ +volume\ +[0-9.]+\ +running ]]

  write_data data 1
  orlop get sc,pv,pvc -o yaml >exported.yaml
  orlop apply -f exported.yaml
  orlop get pvc data -o json | jq '.metadata.annotations.note = "a\u001b[2Jb"' >data.json
  orlop apply -f data.json
  data_intact data
  run -0 orlop describe pvc/data
  says 'note=a\u001b[2Jb'

  orlop delete pvc data
  run -0 orlop apply -f data.json
  says 'a new claim starts empty'
  mountpoint -q data
  orlop delete sc archive
  refused 1 'not found' get sc archive
}
