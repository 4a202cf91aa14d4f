#!/usr/bin/env bats
# Deletion from every state, Retain, and recovery when records are lost.

load lib/common
load lib/faults

setup() {
  test_begin 4G
  mkdir "$SANDBOX/pool"
  start
  make_class small fsType=ext4
}

start() {
  faulty_start --set "plugins.loop.pool_dir=$SANDBOX/pool"
}

status_is() {
  field_is pvc data '.status.allocatedResourceStatuses.storage' "$1"
}

volume_is() {
  equals "$(api "/orlop/v1/volumes/$1" | jq -r "$2")" "$3"
}

# bring_to STATUS: leaves the claim "data" in that state of an expansion.
bring_to() {
  case $1 in
  ControllerResizeInProgress) fault expand.after uncertain ;;
  ControllerResizeInfeasible) fault expand.before infeasible ;;
  NodeResizeInProgress) fault resize.before final ;;
  NodeResizeInfeasible) fault resize.before infeasible ;;
  esac
  orlop create data --size 32Mi --class small --mount "$SANDBOX/data"
  [[ $1 != NodeResizePending ]] || orlop unmount data
  request data 64Mi
  await status_is "$1"
}

@test "a claim deleted in any state of an expansion leaves nothing, in either order" {
  for reached in NodeResizePending ControllerResize{InProgress,Infeasible} NodeResize{InProgress,Infeasible}; do
    bring_to "$reached"
    orlop delete pvc data
    all_gone
    bring_to "$reached"
    orlop delete pv "$(field pvc data .spec.volumeName)" --no-wait
    status_is "$reached"
    orlop delete pvc data
    all_gone
    mend
  done
}

@test "under Retain the data stays, and a new claim finishes the growth" {
  orlop create data --size 32Mi --class small --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  pv=$(field pvc data .spec.volumeName)
  orlop set data --reclaim retain
  orlop unmount data
  orlop grow data 128Mi
  orlop delete pvc data
  await field_is pv "$pv" '[.status.phase] + .metadata.finalizers | join(" ")' \
    'Released kubernetes.io/pv-protection'

  api "/api/v1/persistentvolumes/$pv" -X PATCH -d '{"spec":{"claimRef":null}}'
  claim heir 32Mi ".spec += {storageClassName: \"small\", volumeName: \"$pv\"}" | orlop apply -f -
  await resize_is heir '32Mi 128Mi NodeResizePending Resizing,FileSystemResizePending'
  orlop mount heir "$SANDBOX/heir"
  await resize_is heir '128Mi 128Mi -'
  (($(size_mib "$SANDBOX/heir") > 100))
  data_intact "$SANDBOX/heir"
  equals "$(calls format)" 1
}

@test "a deletion that is stuck can be called off, and one that fails is tried again" {
  orlop create data --size 32Mi --class small --mount "$SANDBOX/data"
  pv=$(field pvc data .spec.volumeName)
  run ! api "/api/v1/persistentvolumes/$pv" -X PATCH -d '{"spec":{"claimRef":{"name":"typo"}}}'
  says 'is bound to the claim data'
  fault detach.before in_use
  run -1 orlop delete pvc data
  policy() {
    api "/api/v1/persistentvolumes/$pv" -X PATCH -d "{\"spec\":{\"persistentVolumeReclaimPolicy\":\"$1\"}}"
  }
  await has_event VolumeFailedDelete
  policy Retain
  mend
  await field_is pv "$pv" '.metadata.finalizers | length' 1
  await volume_is "$pv" .attached no
  equals "$(calls destroy)" 0
  [[ -e $SANDBOX/pool/$pv.img ]]

  fault destroy.before transient
  policy Delete
  await has_event VolumeFailedDelete transient
  policy Retain
  await volume_is "$pv" '[.phase, .operation, .problem] | join("")' ready
  agent_kill
  start
  equals "$(api "/orlop/v1/progress?volume=$pv" | jq -r '.state + " " + .volume.phase')" 'Released ready'
  mend

  fault destroy.after uncertain
  policy Delete
  await has_event VolumeFailedDelete uncertain
  mend
  await all_gone
}

@test "storage whose claim was deleted while it was being made is removed after a restart" {
  fault create.after hang
  orlop create data --size 32Mi --class small --no-wait
  await compgen -G "$SANDBOX/pool/*.img"
  api /api/v1/namespaces/default/persistentvolumeclaims/data -X DELETE
  await not orlop get pvc data
  agent_kill
  mend
  start
  await all_gone
}

@test "with the database lost or damaged nothing is deleted, and recover brings the claims back" {
  orlop create data --size 32Mi --class small --mount "$SANDBOX/data"
  orlop -n other create idle --size 32Mi --class small
  write_data "$SANDBOX/data"
  agent_stop
  database=$(find "$STATE/plugins/embedded" -name '*.db')
  head -c 8192 /dev/urandom | dd of="$database" conv=notrunc status=none
  run ! start
  agent_kill
  grep -q 'orlop recover' "$LOG"

  rm -r "$STATE/plugins/embedded"
  start
  run -0 orlop doctor
  says 'made for the claim idle) is an orphan'
  data_intact "$SANDBOX/data"
  mounted=$(findmnt -no ID "$SANDBOX/data")
  orlop recover --dry-run
  run ! orlop get pvc data
  orlop recover
  await progress_is data .message "mounted at $SANDBOX/data"
  equals "$(findmnt -no ID "$SANDBOX/data")" "$mounted"
  orlop -n other mount idle "$SANDBOX/idle"
  write_data "$SANDBOX/idle"

  # Now the pool is all that is left.
  reboot_host
  rm -r "$STATE"
  start
  orlop recover
  await data_intact "$SANDBOX/data"
  data_intact "$SANDBOX/idle"
  orlop unmount data
  orlop grow data 64Mi
  run -0 orlop doctor
  says 'there is no orphaned storage'
  equals "$(calls format) $(calls destroy)" '2 0'
}

@test "a damaged record is rebuilt, and a newer one is refused untouched" {
  orlop create data --size 32Mi --class small --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  record=$STATE/volumes/$(field pvc data .spec.volumeName)/record.json
  agent_stop
  jq '.version = 2' "$record" >"$SANDBOX/newer"
  cp "$SANDBOX/newer" "$record"
  start
  run ! orlop doctor
  says 'it has format 2'
  agent_stop
  cmp "$record" "$SANDBOX/newer"

  truncate -s 40 "$record"
  start
  await progress_is data .message "mounted at $SANDBOX/data"
  data_intact "$SANDBOX/data"
  run -0 orlop doctor
  says 'set aside'
  orlop delete pvc data
  all_gone
}
