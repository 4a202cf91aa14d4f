#!/usr/bin/env bats
# The example `array` on hosts, and the kit's checks of shared storage against arrays that cheat.

load lib/backends
load ../lab/array

setup() {
  array_is_possible || skip "needs FUSE and nbdfuse"
  test_begin 1G
  array_start
}

teardown() {
  local status=0
  [[ -z ${AGENT_PID:-} ]] || agent_stop || status=1
  array_end && test_end && return "$status"
}

# check WORDS [OPTION...]
check() {
  orlop plugin check "$ARRAY_PLUGIN" --set "url=$ARRAY_URL" --set "token=$ARRAY_TOKEN" --only "$@"
}

is_empty() {
  equals "$(find "$ARRAY/disks" "$ARRAY/snapshots" -mindepth 1)" "" && array_is_detached
}

# catches FAULT CHECK EXPLANATION
catches() {
  array_fault "$1"
  run -1 check "$2"
  says "$3"
  array_mend "$1"
  is_empty
}

# start [ORLOPD-OPTION...]
start() {
  ORLOP_NODE_NAME=here agent_start "${ARRAY_OPTIONS[@]}" "$@"
}

# with_data: starts the agent, and mounts a claim at $SANDBOX/data. Sets DISK.
with_data() {
  start
  make_class array type=array fsType=xfs
  orlop create data --class array --size 300Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  DISK=$(array_disks)
}

explains() {
  orlop describe pvc "$1" | grep -F "$2"
}

@test "the kit catches an array that only pretends to fence, or to keep a disk to one node" {
  run -0 check "fenced node"
  says "1 passed"
  catches pretend-fence "fenced node" "a fenced node wrote just after fence had returned"
  catches reuse-exports "fenced node" "through its old attachment once it was published to again"
  catches fail-fence "fenced node" "fence gave ORLOP_TRANSIENT"
  catches lax-publish "one node at a time" "another node has gave ORLOP_OK instead of ORLOP_IN_USE"
  array_fault no-fence
  run -0 check "fenced node"
  says "it cannot fence this volume"
}

@test "the kit takes a topology, and shows no token in a refusal" {
  run -0 check "reach gives one" --set rack=7
  says "1 passed"
  ARRAY_TOKEN=mistaken-token run -1 check "repeated create" --verbose
  says "the array refuses the setting token"
  [[ $output != *mistaken-token* ]]
}

@test "an interrupted kit releases what its second node holds" {
  array_fault hold-unpublish
  orlop plugin check "$ARRAY_PLUGIN" --set "url=$ARRAY_URL" --set "token=$ARRAY_TOKEN" \
    --only "fenced node" 3>&- &
  local kit=$!
  await grep "unpublish contract held" "$ARRAY/requests"
  array_api "/disks/$(array_disks)/publish" -d '{"node": "contract-peer"}'
  kill -TERM "$kit"
  await grep "unpublish contract-peer held" "$ARRAY/requests"
  array_mend hold-unpublish
  not wait "$kit"
  grep "unpublish contract-peer 200" "$ARRAY/requests"
  is_empty
}

@test "a disk outlasts the agent, grows while mounted, and leaves nothing on the node" {
  with_data
  equals "$(array_holders "$DISK")" here
  local client
  client=$(array_clients)
  agent_kill
  write_data "$SANDBOX/data" 2
  data_intact "$SANDBOX/data"
  start
  orlop grow data 600Mi
  (($(size_mib "$SANDBOX/data") > 500))
  data_intact "$SANDBOX/data"
  equals "$(array_clients)" "$client"

  orlop unmount data
  await array_is_detached
  await equals_output "" array_holders "$DISK"
  orlop delete pvc data
  await is_empty
}

@test "a node that is cut off, or whose nbdfuse ends, says so, and mounts again once it has let go" {
  with_data
  array_api "/disks/$DISK/fence" -d '{"node": "here"}'
  await explains data "the array has cut this node off"
  not dd if=/dev/zero of="$SANDBOX/data/data" bs=4k count=1 oflag=direct conv=notrunc
  orlop unmount data
  await array_is_detached
  orlop mount data "$SANDBOX/data"
  data_intact "$SANDBOX/data"

  kill -KILL "$(array_clients)"
  await explains data "nbdfuse has ended"
  orlop unmount data
  await array_is_detached
  orlop mount data "$SANDBOX/data"
  data_intact "$SANDBOX/data"
}

@test "another disk of the same name is neither attached nor destroyed" {
  with_data
  orlop unmount data
  await array_is_detached
  array_api "/disks/$DISK" -X DELETE
  array_api "/disks/$DISK" -X PUT -d '{"bytes": 314572800}'
  run -1 orlop mount data "$SANDBOX/data" --timeout 2s
  await explains data "is now the disk"
  array_is_detached
  orlop unmount data
  orlop delete pvc data
  await equals_output 0 eval "orlop get pv -o json | jq '.items | length'"
  equals "$(array_disks)" "$DISK"
}

@test "its snapshots serve the commands, and come back from the array" {
  with_data
  orlop snapshot data first
  rm "$SANDBOX/data/data"
  orlop create copy --from-snapshot first --mount "$SANDBOX/copy"
  data_intact "$SANDBOX/copy"
  orlop revert data first
  data_intact "$SANDBOX/data"
  orlop create clone --from-claim data --mount "$SANDBOX/clone"
  data_intact "$SANDBOX/clone"

  agent_kill
  await array_release
  rm -r "$STATE"
  start
  orlop recover
  orlop get snapshot first
  orlop mount clone "$SANDBOX/clone"
  data_intact "$SANDBOX/clone"
}

@test "a secret's token is used in place of the setting, and is never shown" {
  local secret=$SANDBOX/secrets/default/array
  install -D -m 600 <(echo stale-token) "$secret/token"
  array_demand tenant-token
  start --set "secrets_dir=$SANDBOX/secrets" --set log_level=debug
  make_class array type=array fsType=xfs csi.storage.k8s.io/secret-name=array \
    csi.storage.k8s.io/secret-namespace=default
  orlop create data --class array --size 300Mi --mount "$SANDBOX/data" --no-wait
  await explains data "the array refuses the secret's token"
  echo tenant-token >"$secret/token"
  await mountpoint "$SANDBOX/data"
  orlop grow data 400Mi
  orlop unmount data
  orlop delete pvc data
  await is_empty
  not grep -rE "stale-token|tenant-token" "$LOG" "$STATE"
}

@test "a disk that the array is slow to prepare shows its progress" {
  start
  make_class array type=array
  array_fault preparing
  orlop create data --class array --size 300Mi --no-wait
  await explains data "40%"
  array_mend preparing
  await field_is pvc data .status.phase Bound
}

@test "answers that the array loses make no second disk, and lose no data" {
  local options=(--set log_level=debug --set plugins.array.timeout=500ms)
  start "${options[@]}"
  make_class array type=array fsType=xfs

  array_fault lose-PUT
  orlop create data --class array --size 300Mi --mount "$SANDBOX/data" --no-wait
  await explains data "no answer from the array"
  agent_kill
  array_mend lose-PUT
  start "${options[@]}"
  await mountpoint "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  await field_is pvc data .status.phase Bound

  array_fault lose-PATCH
  orlop grow data 600Mi --no-wait
  await explains data "no answer from the array"
  array_mend lose-PATCH
  await field_is pvc data .status.capacity.storage 600Mi
  equals "$(array_api /disks | jq -c 'map(.bytes)')" "[$((600 << 20))]"
  data_intact "$SANDBOX/data"

  orlop unmount data
  await equals_output "" array_holders "$(array_disks)"
  array_fault gateway
  orlop delete pvc data --no-wait
  await grep "is not the array's" "$LOG"
  equals "$(orlop get pv -o json | jq '.items | length')" 1
  array_mend gateway
  await is_empty

  grep -q "PATCH $ARRAY_URL/disks/pvc-" "$LOG"
  not grep -r "$ARRAY_TOKEN" "$LOG" "$STATE"
}

@test "a snapshot is cut and destroyed with its class's secret, or else its volume's" {
  local secrets=$SANDBOX/secrets/default
  install -D -m 600 <(echo first) "$secrets/volumes/token"
  install -D -m 600 <(echo second) "$secrets/for-named/token"
  start --set "secrets_dir=$SANDBOX/secrets"
  make_class array type=array fsType=xfs csi.storage.k8s.io/secret-{name=volumes,namespace=default}
  array_demand first
  orlop create data --class array --size 300Mi --mount "$SANDBOX/data"
  orlop snapshot data plain
  orlop delete snapshot plain
  await not compgen -G "$ARRAY/snapshots/*"

  orlop apply -f - <<'END'
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata: {name: locked}
driver: csi.orlop.io
deletionPolicy: Delete
parameters:
  csi.storage.k8s.io/snapshotter-secret-name: for-${volumesnapshot.name}
  csi.storage.k8s.io/snapshotter-secret-namespace: ${volumesnapshot.namespace}
END
  # Checking a mounted volume would publish it again, with its own secret.
  orlop unmount data
  array_demand second
  orlop snapshot data named --class locked
  orlop delete snapshot named
  await not compgen -G "$ARRAY/snapshots/*"
  array_demand
}
