#!/usr/bin/env bats
# The csi service on the embedded store: the cases of csi-sanity, and what the specification asks
# beyond them.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/lib/common.bash"
# shellcheck source=tests/e2e/lib/csi.bash
source "$BATS_TEST_DIRNAME/lib/csi.bash"

is_wanted() {
  api "/orlop/v1/volumes/$1" | jq -e --arg path "$TARGET" 'any(.consumers[]; .path == $path)'
}

# post [CURL-OPTION...]: sends standard input as the body of a DeleteVolume, and prints the code.
post() {
  curl -sS --max-time 60 --http2-prior-knowledge --unix-socket "$ENDPOINT" --data-binary @- \
    -H "content-type: ${TYPE:-application/grpc}" --dump-header - --output /dev/null "$@" \
    http://localhost/csi.v1.Controller/DeleteVolume | sed -n 's/^grpc-status: \([0-9]*\).*/\1/p'
}

@test "it describes itself, and refuses what is incomplete before what is unknown" {
  start
  equals "$(stat -c %a "$ENDPOINT")" 600
  shows .name csi.orlop.io csi GetPluginInfo
  shows .ready.value true csi Probe
  shows '[.capabilities[] | [.rpc.type, .volume_expansion.type]]' '[[1,null],[2,null],[null,1]]' \
    csi GetPluginCapabilities
  shows '[.capabilities[].rpc.type]' '[1,3,4,5,6,7,9,12,13]' csi ControllerGetCapabilities
  shows '[.capabilities[].rpc.type]' '[1,2,3,4,5,6]' csi NodeGetCapabilities
  shows '[.node_id, .accessible_topology.segments]' '["n1",{"topology.csi.orlop.io/node":"n1"}]' \
    csi NodeGetInfo
  gives Unimplemented csi ControllerModifyVolume

  for call in create stage publish unpublish unstage stats; do
    gives InvalidArgument "$call" ""
  done
  for method in DeleteVolume ControllerGetVolume ValidateVolumeCapabilities NodeExpandVolume; do
    gives InvalidArgument csi "$method"
  done
  gives InvalidArgument csi ControllerExpandVolume "$(range 1)"
  for method in ValidateVolumeCapabilities ControllerExpandVolume NodeExpandVolume; do
    gives InvalidArgument csi "$method" volume_id=none
  done
  gives InvalidArgument create none volume_capabilities:=null
  gives InvalidArgument stage none staging_target_path=
  gives InvalidArgument stage none volume_capability:=null
  gives InvalidArgument publish none target_path=
  gives InvalidArgument publish none target_path=some/path
  gives InvalidArgument publish none volume_capability:=null staging_target_path=
  gives InvalidArgument publish none 'volume_capability:={"mount": {}}'
  gives InvalidArgument unpublish none target_path=
  gives InvalidArgument unstage none staging_target_path=
  gives InvalidArgument stats none volume_path=

  gives NotFound stage none
  gives NotFound publish none
  gives NotFound stats none volume_path=some/path
  gives NotFound csi NodeExpandVolume volume_id=none volume_path=some/path
  gives NotFound csi ControllerExpandVolume volume_id=none "$(range 1)"
  gives NotFound csi ControllerGetVolume volume_id=none
  gives NotFound csi ValidateVolumeCapabilities volume_id=none "volume_capabilities:=[$CAPABILITY]"
  remove ../none

  run -0 api /metrics
  says 'orlop_csi_calls_total{method="NodeStageVolume",code="InvalidArgument"} 3'
}

@test "the controller creates, lists, validates and deletes" {
  start
  room=$(csi GetCapacity | jq .available_capacity)
  ((room > 1024 * MIB && room < 4096 * MIB))
  elsewhere='{"segments": {"topology.csi.orlop.io/node": "n2"}}'
  shows .available_capacity 0 csi GetCapacity "accessible_topology:=$elsewhere"

  for _ in 1 2; do
    shows '.volume | [.volume_id, .capacity_bytes, .accessible_topology[].segments[]]' \
      "[\"pvc-a\",$((32 * MIB)),\"n1\"]" create pvc-a "$(range 32 32)"
  done
  shows .volume.capacity_bytes $((32 * MIB)) create pvc-a capacity_range:=null
  gives AlreadyExists create pvc-a "$(range 64 64)"
  gives AlreadyExists create pvc-a 'parameters:={"fsType": "xfs"}'
  gives AlreadyExists create pvc-a parameters:=null \
    "volume_capabilities:=[$(capability SINGLE_NODE_WRITER '"block": {}')]"
  shows .volume.capacity_bytes $((1024 * MIB)) create pvc-b capacity_range:=null parameters:=null
  shows ".available_capacity <= $room - 1024 * $MIB" true csi GetCapacity
  long=$(create "pvc-$(printf '%0120d' 0) /é" | jq -r .volume.volume_id)

  gives OutOfRange create pvc-no "$(range 32 32)" 'parameters:={"fsType": "xfs"}'
  gives OutOfRange create pvc-no "$(range 64 32)"
  gives OutOfRange create pvc-no 'capacity_range:={"required_bytes": 40000001, "limit_bytes": 40000001}'
  gives ResourceExhausted create pvc-no "$(range 100000)"
  gives ResourceExhausted create pvc-no "accessibility_requirements:={\"requisite\": [$elsewhere]}"
  gives InvalidArgument create pvc-no 'parameters:={"fstyp": "xfs"}'
  says fsType
  gives InvalidArgument create pvc-no 'volume_content_source:={}'
  gives InvalidArgument create pvc-no "volume_capabilities:=[$(capability MULTI_NODE_MULTI_WRITER)]"

  shows '.confirmed.volume_capabilities | length' 1 \
    csi ValidateVolumeCapabilities volume_id=pvc-a "volume_capabilities:=[$CAPABILITY]"
  shows '[.confirmed, .message != ""]' '[null,true]' csi ValidateVolumeCapabilities \
    volume_id=pvc-a "volume_capabilities:=[$CAPABILITY, $(capability MULTI_NODE_READER_ONLY)]"
  shows .volume.volume_id pvc-a csi ControllerGetVolume volume_id=pvc-a

  gives Aborted csi ListVolumes starting_token=invalid-token
  gives InvalidArgument csi ListVolumes max_entries:=-1
  shows '[.entries[].volume.volume_id]' "[\"$long\",\"pvc-a\"]" csi ListVolumes max_entries:=2
  token=$(jq -r .next_token <<<"$output")
  remove pvc-a
  shows '[.entries[].volume.volume_id, .next_token]' '["pvc-b",""]' \
    csi ListVolumes max_entries:=2 "starting_token=$token"

  remove pvc-b
  remove "$long"
  shows .entries '[]' csi ListVolumes
  nothing_left

  orlop create data --size 300Mi
  gives FailedPrecondition csi DeleteVolume "volume_id=$(field pvc data .spec.volumeName)"
}

@test "a filesystem is staged, published, measured and grown, and every call can be repeated" {
  start
  create pvc-a "$(range 320)" parameters:=null
  shows '[.capacity_bytes, .node_expansion_required]' "[$((400 * MIB)),true]" \
    csi ControllerExpandVolume volume_id=pvc-a "$(range 400)"
  gives FailedPrecondition publish pvc-a
  gives FailedPrecondition stage pvc-a "volume_capability:=$(capability SINGLE_NODE_WRITER '"block": {}')"
  gives FailedPrecondition stage pvc-a "volume_capability:=$(capability MULTI_NODE_MULTI_WRITER)"
  for _ in 1 2 3; do
    stage pvc-a
    publish pvc-a "target_path=$TARGET/"
  done
  equals "$(mounts_under "$SANDBOX" | xargs)" "$TARGET $STAGING"
  write_data "$TARGET"

  gives FailedPrecondition publish pvc-a staging_target_path=
  gives AlreadyExists publish pvc-a readonly:=true
  gives AlreadyExists stage pvc-a \
    "volume_capability:=$(capability SINGLE_NODE_WRITER '"mount": {"fs_type": "ext4"}')"
  gives AlreadyExists stage pvc-a \
    "volume_capability:=$(capability SINGLE_NODE_WRITER '"mount": {"mount_flags": ["noexec"]}')"
  gives FailedPrecondition unstage pvc-a
  gives FailedPrecondition csi DeleteVolume volume_id=pvc-a
  unpublish another
  unpublish pvc-a "target_path=$STAGING"
  unstage pvc-a "staging_target_path=$TARGET"
  equals "$(mounts_under "$SANDBOX" | xargs)" "$TARGET $STAGING"

  gives NotFound stats pvc-a volume_path=some/path
  shows '[.usage[] | .unit, .total] + [.volume_condition.abnormal]' \
    "[1,$(df -B1 --output=size,itotal "$TARGET" | awk 'END { print $1 ",2," $2 }'),false]" stats pvc-a

  gives OutOfRange csi NodeExpandVolume volume_id=pvc-a "volume_path=$TARGET" "$(range 800)"
  gives OutOfRange csi ControllerExpandVolume volume_id=pvc-a "$(range 100 100)"
  gives ResourceExhausted csi ControllerExpandVolume volume_id=pvc-a "$(range 100000)"
  for path in "$TARGET" "$STAGING"; do
    shows .capacity_bytes $((800 * MIB)) csi ControllerExpandVolume volume_id=pvc-a "$(range 800)"
    shows .capacity_bytes $((800 * MIB)) \
      csi NodeExpandVolume volume_id=pvc-a "volume_path=$path" "$(range 800)"
    (($(size_mib "$TARGET") > 700))
  done
  data_intact "$TARGET"

  xfs_io -x -c shutdown "$TARGET"
  shows .volume_condition.abnormal true stats pvc-a

  for _ in 1 2; do
    unpublish pvc-a
    [[ ! -e $TARGET ]]
    unstage pvc-a
    [[ -d $STAGING ]]
  done
  remove pvc-a
  nothing_left
}

@test "access modes, read-only targets, mount flags and fsGroup" {
  start
  create pvc-a
  # Flags may hold secrets, so neither the answer nor the log has them.
  for flags in '"key=hush"' '"bind", "key=hush"'; do
    CAPABILITY=$(capability SINGLE_NODE_SINGLE_WRITER "\"mount\": {\"mount_flags\": [$flags]}")
    run -1 stage pvc-a
    says "mount options"
    not grep hush - "$LOG" <<<"$output"
    equals "$(mounts_under "$SANDBOX")$(loops_under "$SANDBOX")" ""
  done

  CAPABILITY=$(capability SINGLE_NODE_SINGLE_WRITER)
  stage pvc-a
  publish pvc-a
  mkdir -m 700 "$TARGET/old"
  gives FailedPrecondition publish pvc-a "target_path=$TARGET-2"
  [[ ! -e $TARGET-2 ]]
  unpublish pvc-a

  CAPABILITY=$(capability SINGLE_NODE_MULTI_WRITER \
    '"mount": {"mount_flags": ["noexec", "nodev"], "volume_mount_group": "2000"}')
  for _ in 1 2; do
    publish pvc-a
    publish pvc-a "target_path=$TARGET-2" readonly:=true
  done
  equals "$(stat -c '%g %A' "$TARGET/old")" "2000 drwxrws---"
  [[ $(findmnt -no VFS-OPTIONS "$TARGET") == rw,*nodev,noexec* ]]
  run -1 touch "$TARGET-2/file"
  says "Read-only"
  unpublish pvc-a "target_path=$TARGET-2"
  touch "$TARGET/file"

  create pvc-b
  gives AlreadyExists stage pvc-b
  remove pvc-b
  remove pvc-a
  nothing_left
}

@test "a raw device is published, measured and grown" {
  start
  CAPABILITY=$(capability SINGLE_NODE_WRITER '"block": {}')
  create pvc-a parameters:=null
  stage pvc-a
  for _ in 1 2; do publish pvc-a; done
  [[ -b $TARGET ]]
  echo kept | dd "of=$TARGET" conv=fsync status=none
  shows '[.usage[].total]' "[$((32 * MIB))]" stats pvc-a
  csi ControllerExpandVolume volume_id=pvc-a "$(range 64)"
  csi NodeExpandVolume volume_id=pvc-a "volume_path=$TARGET" "$(range 64)"
  equals "$(blockdev --getsize64 "$TARGET")" $((64 * MIB))
  equals "$(head -c 4 "$TARGET")" kept
  remove pvc-a
  [[ ! -e $TARGET ]]
  nothing_left
}

@test "mounts outlive the agent, and forgotten ones block neither reuse nor deletion" {
  start
  create pvc-a
  stage pvc-a
  publish pvc-a
  write_data "$TARGET"
  agent_kill
  start
  stage pvc-a
  publish pvc-a
  gives AlreadyExists publish pvc-a readonly:=true
  equals "$(mounts_under "$SANDBOX" | xargs)" "$TARGET $STAGING"

  # A reboot. The pod has moved, so no unpublish comes, and the next must not get a bare folder.
  agent_stop
  release_under "$SANDBOX"
  start
  equals "$(mounts_under "$SANDBOX")" ""
  gives FailedPrecondition publish pvc-a "target_path=$TARGET-2"
  stage pvc-a
  publish pvc-a "target_path=$TARGET-2"
  data_intact "$TARGET-2"

  mkdir -p "$TARGET"
  touch "$TARGET/stray"
  gives FailedPrecondition unpublish pvc-a
  rm "$TARGET/stray"
  unpublish pvc-a
  [[ ! -e $TARGET ]]

  mkdir "$STAGING-2"
  gives FailedPrecondition stage pvc-a "staging_target_path=$STAGING-2"
  await umount "$TARGET-2"
  await stage pvc-a "staging_target_path=$STAGING-2"
  equals "$(mounts_under "$SANDBOX")" "$STAGING-2"
  await umount "$STAGING-2"
  await csi DeleteVolume volume_id=pvc-a
  nothing_left
}

@test "a call goes on after its caller has left, and holds up no other volume" {
  start
  CAPABILITY=$(capability SINGLE_NODE_WRITER '"mount": {"volume_mount_group": "2000"}')
  create pvc-a
  stage pvc-a
  # Changing the group waits for the thaw.
  fsfreeze --freeze "$STAGING"
  csi-call "$ENDPOINT" NodePublishVolume "{\"volume_id\": \"pvc-a\", \"target_path\": \"$TARGET\",
    \"staging_target_path\": \"$STAGING\", \"volume_capability\": $CAPABILITY}" 3>&- &
  caller=$!
  await is_wanted pvc-a
  kill "$caller"
  wait "$caller" || true
  create pvc-b
  gives Aborted publish pvc-a
  gives Aborted unpublish pvc-a
  fsfreeze --unfreeze "$STAGING"
  await mountpoint "$TARGET"
  await publish pvc-a
}

@test "malformed frames and oversized messages get a gRPC error" {
  start
  equals "$(printf '\0\0\0\0\3\n\1x' | post)" 0
  equals "$(printf '\0\0\0\0\3\n\1x' | post -H "host: $ENDPOINT")" 0
  equals "$(printf '\0\0\0\0\3\n\1x' | TYPE=text/plain post)" 3
  equals "$(printf '\0\0\0\0\3\n\1x' | post -X PUT)" 13
  equals "$(printf '\0\0\0\0\3\n\1\377' | post)" 3
  equals "$(printf '\1\0\0\0\3\n\1x' | post)" 12
  for body in '' '\0\0' 'hello' '\0\0\0\0\4\n\1x' '\0\0\0\0\0\0\0\0\0\0' '\0\0\0\0\2\n\177'; do
    # shellcheck disable=SC2059 # the escapes are the point
    equals "$(printf "$body" | post)" 13
  done
  equals "$(printf '\0\377\377\377\377' | post)" 8
  equals "$({ printf '\0\0\120\0\0' && head -c 5M /dev/zero; } | post)" 8
  run ! curl -sS --max-time 60 --unix-socket "$ENDPOINT" http://localhost/
  shows .ready.value true csi Probe
}

@test "it offers itself to the kubelet again after a refusal, a removal and a crash" {
  registry=$SANDBOX_ROOT/registry
  socket=$registry/csi.orlop.io-reg.sock
  start --set "plugins.csi.registration_dir=$registry"
  shows '[.type, .name, .endpoint, .supported_versions[]] | join(" ")' \
    "CSIPlugin csi.orlop.io $ENDPOINT 1.0.0" csi-call "$socket" GetInfo
  gives Unimplemented csi-call "$socket" Probe

  ln "$socket" "$SANDBOX_ROOT/first"
  rm "$ENDPOINT"
  csi-call "$socket" NotifyRegistrationStatus '{"error": "no such node"}'
  run ! api /readyz
  says "no such node"
  await not test "$socket" -ef "$SANDBOX_ROOT/first"
  await csi-call "$socket" NotifyRegistrationStatus '{"plugin_registered": true}'
  api /readyz
  await csi Probe

  run -1 orlopd -c /dev/null --state-dir "$SANDBOX/second" --socket "$SANDBOX_ROOT/second.sock" \
    --set "plugins.csi.endpoint=$ENDPOINT"
  says "another process serves $ENDPOINT"
  run ! orlopd -c /dev/null --check-config --set plugins.csi.endpoint=tcp://localhost:1
  says "unix socket"

  agent_kill
  start --set "plugins.csi.registration_dir=$registry"
  csi-call "$socket" GetInfo
  agent_stop
  [[ ! -e $socket && ! -e $ENDPOINT ]]
}

@test "the DaemonSet's configuration and its listen address pass the check" {
  for address in 127.0.0.1 ::1; do
    orlopd -c "$ORLOP_SOURCE/etc/kubernetes/orlop.conf" --check-config --set "listen=[$address]:9847"
  done
}
