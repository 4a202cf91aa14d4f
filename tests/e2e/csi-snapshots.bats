#!/usr/bin/env bats
# CSI's snapshots and clones, on the embedded store.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/lib/common.bash"
# shellcheck source=tests/e2e/lib/csi.bash
source "$BATS_TEST_DIRNAME/lib/csi.bash"

# snapshot VOLUME NAME [FIELD...]
snapshot() {
  csi CreateSnapshot "source_volume_id=$1" "name=$2" "${@:3}"
}

# from snapshot|volume ID
from() {
  echo "volume_content_source:={\"$1\": {\"id\": \"$2\"}}"
}

# mount_at VOLUME FOLDER; remove_at VOLUME FOLDER
mount_at() {
  mkdir -p "$2"
  STAGING=$2 stage "$1"
}

is_over_mib() {
  (($(size_mib "$1") > $2))
}

remove_at() {
  STAGING=$2 remove "$1"
}

@test "snapshots are made, listed in pages and deleted, and every call can be repeated" {
  start
  create pvc-a
  create pvc-b "$(range 48)"
  before=$(date +%s)
  shows '.snapshot | [.snapshot_id, .source_volume_id, .size_bytes, .ready_to_use]' \
    "[\"loop/pvc-a1@n1\",\"pvc-a\",$((32 * MIB)),true]" snapshot pvc-a pvc-a1
  first=$output
  seconds=$(jq .snapshot.creation_time.seconds <<<"$first")
  ((seconds >= before && seconds <= $(date +%s)))
  equals "$(snapshot pvc-a pvc-a1)" "$first"
  gives AlreadyExists snapshot pvc-b pvc-a1
  snapshot pvc-b pvc-b1 'parameters:={"csi.storage.k8s.io/volumesnapshot/name": "one"}'
  snapshot pvc-a pvc-a2
  long=$(snapshot pvc-b "pvc-$(printf '%0120d' 0) /é" | jq -r .snapshot.snapshot_id)

  gives InvalidArgument snapshot pvc-a ""
  gives InvalidArgument snapshot "" pvc-no
  gives InvalidArgument snapshot pvc-a pvc-no 'parameters:={"freeze": "no"}'
  says freeze
  gives NotFound snapshot none pvc-no
  gives InvalidArgument csi DeleteSnapshot
  gives InvalidArgument csi ListSnapshots max_entries:=-1
  gives Aborted csi ListSnapshots starting_token=invalid-token

  agent_kill
  start
  ids='[.entries[].snapshot.snapshot_id]'
  shows '.entries[]' "$(jq -c . <<<"$first")" csi ListSnapshots snapshot_id=loop/pvc-a1@n1
  shows "$ids" "[\"$long\"]" csi ListSnapshots "snapshot_id=$long"
  shows "$ids" '["loop/pvc-a1@n1","loop/pvc-a2@n1"]' csi ListSnapshots source_volume_id=pvc-a
  shows "$ids" '[]' csi ListSnapshots source_volume_id=pvc-b snapshot_id=loop/pvc-a1@n1
  shows "$ids" '[]' csi ListSnapshots source_volume_id=none
  for id in none loop/none@n1 loop/../pvc-a@n1; do
    shows "$ids" '[]' csi ListSnapshots "snapshot_id=$id"
    csi DeleteSnapshot "snapshot_id=$id"
  done
  # A pool that is not running may well hold it.
  gives Unavailable csi DeleteSnapshot snapshot_id=absent/pvc-a1@n1

  csi DeleteSnapshot "snapshot_id=$long"
  shows "$ids" '["loop/pvc-a1@n1","loop/pvc-a2@n1"]' csi ListSnapshots max_entries:=2
  token=$(jq -r .next_token <<<"$output")
  for name in pvc-a2 pvc-a2 pvc-a1; do
    csi DeleteSnapshot "snapshot_id=loop/$name@n1"
  done
  remove pvc-a
  remove pvc-b
  shows "$ids + [.next_token]" '["loop/pvc-b1@n1",""]' \
    csi ListSnapshots max_entries:=2 "starting_token=$token"
  csi DeleteSnapshot snapshot_id=loop/pvc-b1@n1
  nothing_left
}

@test "a restore and a clone hold the data of their moment, beside their source and after it" {
  start
  xfs=parameters:=null
  create pvc-a "$(range 320)" "$xfs"
  mount_at pvc-a "$STAGING"
  write_data "$STAGING"
  echo early >"$STAGING/moment"
  id=$(snapshot pvc-a pvc-s | jq -r .snapshot.snapshot_id)
  echo late >"$STAGING/moment"

  made='.volume | [.capacity_bytes, .content_source.snapshot.id, .content_source.volume.id]'
  restored="[$((640 * MIB)),\"$id\",null]"
  cloned="[$((320 * MIB)),null,\"pvc-a\"]"
  for _ in 1 2; do
    shows "$made" "$restored" create pvc-r "$(range 640)" "$xfs" "$(from snapshot "$id")"
    shows "$made" "$cloned" create pvc-c capacity_range:=null "$xfs" "$(from volume pvc-a)"
  done
  shows '.entries | length' 1 csi ListSnapshots
  mount_at pvc-r "$SANDBOX/restored"
  await is_over_mib "$SANDBOX/restored" 500
  equals "$(cat "$SANDBOX/restored/moment")" early

  remove pvc-a
  create pvc-late "$(range 320)" "$xfs" "$(from snapshot "$id")"
  csi DeleteSnapshot "snapshot_id=$id"
  agent_kill
  start
  shows "$made" "$restored" create pvc-r "$(range 640)" "$xfs" "$(from snapshot "$id")"
  shows "$made" "$cloned" csi ControllerGetVolume volume_id=pvc-c
  shows "[.entries[0, 2] | $made]" "[$cloned,$restored]" csi ListVolumes
  mount_at pvc-c "$SANDBOX/cloned"
  mount_at pvc-late "$SANDBOX/late"
  equals "$(cat "$SANDBOX"/{cloned,late}/moment)" $'late\nearly'
  for copy in r:restored c:cloned late:late; do
    data_intact "$SANDBOX/${copy#*:}"
    remove_at "pvc-${copy%:*}" "$SANDBOX/${copy#*:}"
  done
  nothing_left
}

@test "a source that is missing or does not fit never gives an empty volume" {
  start
  create pvc-a "$(range 64)"
  mount_at pvc-a "$STAGING"
  id=$(snapshot pvc-a pvc-s | jq -r .snapshot.snapshot_id)
  block="volume_capabilities:=[$(capability SINGLE_NODE_WRITER '"block": {}')]"

  gives InvalidArgument create pvc-no "$(from snapshot "")"
  gives InvalidArgument create pvc-no \
    "volume_content_source:={\"snapshot\": {\"id\": \"$id\"}, \"volume\": {\"id\": \"pvc-a\"}}"
  gives NotFound create pvc-no "$(from snapshot none)"
  gives NotFound create pvc-no "$(from snapshot loop/none@n1)"
  gives NotFound create pvc-no "$(from volume none)"
  for source in "$(from snapshot "$id")" "$(from volume pvc-a)"; do
    gives OutOfRange create pvc-no "$(range 32 32)" "$source"
    says 64Mi
    gives InvalidArgument create pvc-no "$(range 64)" "$block" parameters:=null "$source"
    gives InvalidArgument create pvc-no "$(range 320)" 'parameters:={"fsType": "xfs"}' "$source"
    gives ResourceExhausted create pvc-no "$(range 100000)" "$source"
    gives AlreadyExists create pvc-a "$(range 64)" "$source"
  done
  shows '[.entries[].volume.volume_id]' '["pvc-a"]' csi ListVolumes

  shows .volume.capacity_bytes $((64 * MIB)) create pvc-r "$(range 32)" "$(from snapshot "$id")"
  gives AlreadyExists create pvc-r
  gives AlreadyExists create pvc-r "$(from volume pvc-a)"
  remove pvc-a
  remove pvc-r
  csi DeleteSnapshot "snapshot_id=$id"
  nothing_left
}

@test "a snapshot that the pool has no room for is refused, and leaves nothing" {
  start
  create pvc-a "$(range 256)"
  mount_at pvc-a "$STAGING"
  write_data "$STAGING" 200
  fallocate --length $(($(csi GetCapacity | jq .available_capacity) - 32 * MIB)) "$SANDBOX/filler"
  gives ResourceExhausted snapshot pvc-a pvc-s
  shows .entries '[]' csi ListSnapshots
  data_intact "$STAGING"
  remove pvc-a
  nothing_left
}

@test "a snapshot that belongs to a VolumeSnapshot is listed, but not deleted" {
  start
  orlop create data --size 300Mi
  orlop snapshot data kept
  id=$(csi ListSnapshots | jq -er '.entries[0].snapshot.snapshot_id')
  gives FailedPrecondition csi DeleteSnapshot "snapshot_id=$id"
  says "delete its VolumeSnapshot"
  shows '.entries | length' 1 csi ListSnapshots "snapshot_id=$id"
}
