# shellcheck shell=bash
# What the tests of snapshots share, here, in the crash tier and in the guest.

# shellcheck source=tests/e2e/lib/backends.bash
source "$(dirname "${BASH_SOURCE[0]}")/backends.bash"
# shellcheck source=tests/e2e/lib/faults.bash
source "$(dirname "${BASH_SOURCE[0]}")/faults.bash"

# pool_on xfs|btrfs|ext4 SIZE: sets POOL, a folder on a disk of its own, and POOL_OPTION.
pool_on() {
  case $1 in
  ext4) small_disk "$SANDBOX/disk" "$2" ;;
  *) small_disk "$SANDBOX/disk" "$2" "mkfs.$1" -q ;;
  esac
  POOL=$SANDBOX/disk/pool
  # shellcheck disable=SC2034 # for the tests
  POOL_OPTION=--set=plugins.loop.pool_dir=$POOL
  mkdir "$POOL"
}

# snapshot_names: those that are not being deleted, on one line.
snapshot_names() {
  api /apis/snapshot.storage.k8s.io/v1/volumesnapshots |
    jq -r '[.items[] | select(.metadata.deletionTimestamp | not) | .metadata.name] | join(" ")'
}

# snapshot_detail NAME JQ-FILTER
snapshot_detail() {
  api "/orlop/v1/snapshots?namespace=default&name=$1" | jq -r ".items[0] | $2"
}

# pool_files: the names of the volumes' and the snapshots' files.
pool_files() {
  find "$POOL" -type f -not -name '.orlop-*' -printf '%P\n'
}

# nothing_is_kept: no snapshot has an object, and the pool is empty.
nothing_is_kept() {
  equals "$(orlop get vs -A -o name)$(orlop get vsc -o name)$(pool_files)" ""
}

# is_frozen FOLDER. It asks by a remount, since a freeze would leave the filesystem frozen.
is_frozen() {
  [[ $(LC_ALL=C mount -o remount "$1" 2>&1) == *busy* ]]
}

# hang_while_frozen: the cut of the snapshot "s" stands still with the writers held.
hang_while_frozen() {
  fault pause.after hang
  orlop snapshot db s --no-wait
  await called pause 1
}

# thaw_all: for a teardown.
thaw_all() {
  local target
  for target in $(mounts_under "$SANDBOX"); do
    fsfreeze --unfreeze "$target" 2>/dev/null || true
  done
}

# snapshot_manifest NAME CLAIM [JQ-FILTER]
snapshot_manifest() {
  jq -n --arg name "$1" --arg claim "$2" '{apiVersion: "snapshot.storage.k8s.io/v1",
    kind: "VolumeSnapshot", metadata: {name: $name},
    spec: {source: {persistentVolumeClaimName: $claim}}} | '"${3:-.}"
}

# copies_mount_side_by_side CLASS MIB: a source, a larger restore and a clone each have their own data.
copies_mount_side_by_side() {
  local name
  orlop create "$1" --class "$1" --size "$2Mi" --mount "$SANDBOX/$1"
  write_data "$SANDBOX/$1" 2
  echo unsynced >"$SANDBOX/$1/who"
  orlop snapshot "$1" "$1"
  echo later >"$SANDBOX/$1/who"
  orlop create "$1-restore" --from-snapshot "$1" --size "$(($2 * 2))Mi" --mount "$SANDBOX/$1-restore"
  orlop create "$1-clone" --from-claim "$1" --mount "$SANDBOX/$1-clone"
  equals "$(cat "$SANDBOX/$1-restore/who" "$SANDBOX/$1-clone/who")" $'unsynced\nlater'
  at_least "$(size_mib "$SANDBOX/$1-restore")" $(($2 + 1))
  for name in "$1" "$1-restore" "$1-clone"; do
    echo "$name" >"$SANDBOX/$name/who"
  done
  for name in "$1" "$1-restore" "$1-clone"; do
    orlop unmount "$name"
    orlop grow "$name" "$(($2 * 2 + 64))Mi"
    orlop mount "$name" "$SANDBOX/$name"
    data_intact "$SANDBOX/$name"
    equals "$(<"$SANDBOX/$name/who")" "$name"
  done
  orlop delete pvc "$1" "$1-restore" "$1-clone"
  orlop delete snapshot "$1"
}
