#!/usr/bin/env bats
# Snapshots, clones and revert on a host, with the loop plugin.
# shellcheck disable=SC2030,SC2031 # each test has its own writer

# shellcheck source=tests/e2e/lib/snapshots.bash
source "$BATS_TEST_DIRNAME/lib/snapshots.bash"

teardown() {
  [[ -z ${ORLOP_FAULTS:-} ]] || mend
  [[ -z ${SANDBOX:-} ]] || thaw_all
  [[ -z ${writer:-} ]] || { kill "$writer" && wait "$writer"; } || true
  test_end
}

# begin_with xfs|btrfs|ext4 SIZE [ORLOPD-OPTION...]: a pool, and the claim "db" with data in it.
begin_with() {
  pool_on "$1" "$2"
  faulty_start "$POOL_OPTION" "${@:3}"
  make_class small fsType=ext4
  orlop create db --class small --size 64Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db"
}

every_filesystem_on() {
  pool_on "$1" 4G
  agent_start "$POOL_OPTION"
  for type in xfs ext4 btrfs; do
    make_class "$type" "fsType=$type"
    copies_mount_side_by_side "$type" 304
  done
  nothing_is_kept
  run orlop doctor
}

@test "source, restore and clone mount side by side and grow, in a pool on xfs" {
  every_filesystem_on xfs
  says 'share blocks with their volumes (reflinks)'
}

@test "source, restore and clone mount side by side and grow, in a pool on btrfs" {
  every_filesystem_on btrfs
  says 'share blocks with their volumes (reflinks)'
}

@test "source, restore and clone mount side by side and grow, in a pool on ext4" {
  every_filesystem_on ext4
  says 'are copies, since it has no reflinks'
}

@test "a copy of a btrfs has an id of its own" {
  agent_start
  make_class butter fsType=btrfs thin=true
  orlop create db --class butter --size 256Mi --mount "$SANDBOX/db"
  orlop create copy --from-claim db --mount "$SANDBOX/copy"
  not equals "$(blkid -p -o value -s UUID "$(volume_field db .source)")" \
    "$(blkid -p -o value -s UUID "$(volume_field copy .source)")"
}

@test "source, snapshot and restore go in all six orders, and the pool ends empty" {
  pool_on xfs 1G
  agent_start "$POOL_OPTION"
  make_class small fsType=ext4
  for order in 'db s copy' 'db copy s' 's db copy' 's copy db' 'copy db s' 'copy s db'; do
    orlop create db --class small --size 32Mi --mount "$SANDBOX/db"
    write_data "$SANDBOX/db" 1
    orlop snapshot db s
    orlop create copy --from-snapshot s --mount "$SANDBOX/copy"
    for name in $order; do
      if [[ $name == s ]]; then
        # It is still of use, with its source gone too.
        orlop create last --from-snapshot s --mount "$SANDBOX/last"
        data_intact "$SANDBOX/last"
        orlop delete pvc last
        orlop delete snapshot s
      else
        data_intact "$SANDBOX/$name"
        orlop delete pvc "$name"
      fi
    done
    nothing_is_kept
  done
}

# Holds the cut at the end of its pause, and compares the two files then.
equals_its_frozen_source() {
  pool_on "$1" 1G
  faulty_start "$POOL_OPTION" --set plugins.loop.max_pause=5m
  make_class sparse fsType=ext4 thin=true
  orlop create db --class sparse --size 128Mi --mount "$SANDBOX/db"
  head -c 64M /dev/urandom >"$SANDBOX/db/table"
  head -c 8M /dev/urandom >"$SANDBOX/db/doomed"
  orlop snapshot db first
  scribble "$SANDBOX/db/table" 2000 0
  scribble "$SANDBOX/db/table" 0 0 >"$SANDBOX_ROOT/writer" 3>&- &
  writer=$!
  await grep writing "$SANDBOX_ROOT/writer"

  fault pause.before hang
  fault resume.before hang
  orlop snapshot db second --no-wait
  await called pause_asked 2
  # Holes appear in the image after its blocks were shared.
  rm "$SANDBOX/db/doomed" && sync -f "$SANDBOX/db" && fstrim "$SANDBOX/db"
  mend pause.before
  await called resume 2
  name=$(awk '$1 == "resume" {name = $2} END {print name}' "$ORLOP_FAULTS/calls")
  cmp "$POOL/$(volume_field db .handle).img" "$POOL/.snapshots/$name.img"
  mend
  await field_is vs second .status.readyToUse true
  e2fsck -fn "$POOL/.snapshots/$name.img"
}

@test "under random writes and trims, a reflink on xfs equals its frozen source" {
  equals_its_frozen_source xfs
}

@test "under random writes and trims, a reflink on btrfs equals its frozen source" {
  equals_its_frozen_source btrfs
}

@test "under random writes and trims, a copy on ext4 equals its frozen source" {
  equals_its_frozen_source ext4
}

@test "a hung cut holds the writers only until the deadline, and is void" {
  begin_with xfs 1G --set plugins.loop.max_pause=1s
  hang_while_frozen
  echo written >"$SANDBOX/db/meanwhile"
  fault snapshot_cut.before hang
  mend pause.after
  await has_event SnapshotCreationFailed 'outlasted the 1 s'
  field_is vs s .status.readyToUse false
  equals "$(ls -A "$POOL/.snapshots")" ""
  mend
  await field_is vs s .status.readyToUse true
  orlop create copy --from-snapshot s --mount "$SANDBOX/copy"
  [[ -s $SANDBOX/copy/meanwhile ]]
}

@test "a stopped agent holds the writers only until the deadline" {
  begin_with xfs 1G --set plugins.loop.max_pause=1s
  hang_while_frozen
  kill -STOP "$AGENT_PID"
  await not is_frozen "$SANDBOX/db" || status=$?
  kill -CONT "$AGENT_PID"
  equals "${status:-0}" 0
}

@test "a killed agent lets the writers go at once, and its cut is made anew" {
  begin_with xfs 1G --set plugins.loop.max_pause=1h
  hang_while_frozen
  is_frozen "$SANDBOX/db"
  agent_kill
  await not is_frozen "$SANDBOX/db"
  echo written >"$SANDBOX/db/meanwhile"
  mend
  faulty_start "$POOL_OPTION"
  await field_is vs s .status.readyToUse true
  orlop create copy --from-snapshot s --mount "$SANDBOX/copy"
  [[ -s $SANDBOX/copy/meanwhile ]]
}

@test "if the guard is killed, the agent thaws; if both are, the next start does" {
  begin_with xfs 1G --set plugins.loop.max_pause=1h
  hang_while_frozen
  kill -KILL "$(pgrep --parent "$AGENT_PID" orlop-thaw)"
  fault snapshot_cut.before hang
  mend pause.after
  await has_event SnapshotCreationFailed 'did not end as it should'
  not is_frozen "$SANDBOX/db"

  fault pause.after hang
  mend snapshot_cut.before
  await called pause 2
  guard=$(pgrep --parent "$AGENT_PID" orlop-thaw)
  kill -KILL "$guard"
  agent_kill
  is_frozen "$SANDBOX/db"
  mend
  fault snapshot_cut.before hang
  faulty_start "$POOL_OPTION"
  not is_frozen "$SANDBOX/db"
}

@test "another program's freeze is left alone, and its thaw makes the cut void" {
  begin_with xfs 1G
  fsfreeze --freeze "$SANDBOX/db"
  run -1 orlop snapshot db s
  says 'another program has frozen'
  is_frozen "$SANDBOX/db"
  fsfreeze --unfreeze "$SANDBOX/db"
  await equals_output "" orlop get vs -o name

  fault resume.before hang
  orlop snapshot db s --no-wait
  await called resume 1
  fsfreeze --unfreeze "$SANDBOX/db"
  mend
  await has_event SnapshotCreationFailed 'another program thawed'
}

@test "with its mount gone, the filesystem below the staging point is not frozen" {
  begin_with xfs 1G
  staging=$(volume_field db .stagePath)
  fault snapshot_destroy.before hang
  orlop snapshot db s --no-wait
  await called snapshot_destroy 1
  umount "$staging"
  fault pause.after hang
  mend snapshot_destroy.before
  await has_event SnapshotCreationFailed 'not mounted by the agent'
  not is_frozen "$SANDBOX"
  mend
  await field_is vs s .status.readyToUse true
}

@test "a growth goes ahead of a slow cut, and other volumes are not held up" {
  begin_with xfs 2G
  orlop create other --size 304Mi --mount "$SANDBOX/other"
  fault snapshot_cut.before hang
  orlop snapshot db s --no-wait
  await called snapshot_cut 1
  orlop grow other 400Mi
  orlop grow db 128Mi --no-wait
  await field_is pvc db .status.allocatedResources.storage 128Mi
  await progress_says db 'waiting for its storage'
  mend
  await field_is vs s .status.readyToUse true
  field_is vs s .status.restoreSize 128Mi
  not has_event SnapshotCreationFailed
}

@test "room is held back for shared blocks, so a full pool still lets the volume be overwritten" {
  pool_on xfs 600M
  agent_start "$POOL_OPTION" --set plugins.loop.reserve=8Mi
  make_class small fsType=ext4
  orlop create db --class small --size 200Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db" 150
  orlop snapshot db first
  at_least "$(snapshot_detail first '.sharedBytes / 1048576 | floor')" 150

  # A new agent knows that at once.
  agent_stop
  agent_start "$POOL_OPTION" --set plugins.loop.reserve=8Mi
  run -1 orlop create other --class small --size 200Mi
  free=$(grep -oP 'has \K[0-9]+(?=Mi free)' <<<"$output")
  orlop create other --class small --size "$((free - 4))Mi"
  dd if=/dev/urandom of="$SANDBOX/db/data" bs=1M count=150 conv=notrunc,fsync
  await at_least_own first 150
  run orlop get snapshots
  [[ $output =~ first\ +Ready\ +db\ +200Mi\ +15[0-9.]+Mi ]]

  run -1 orlop snapshot db second
  says 'the snapshot does not fit, since it needs room for the volume to be overwritten'
  await equals_output first snapshot_names
  orlop delete snapshot first
  orlop snapshot db second
}

at_least_own() {
  at_least "$(snapshot_detail "$1" '.ownBytes / 1048576 | floor')" "$2"
}

@test "a copy takes only the blocks that were written" {
  pool_on ext4 2G
  agent_start "$POOL_OPTION"
  orlop create db --size 512Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db" 20
  orlop snapshot db s
  # xfs has written its log of 64 MiB.
  not at_least_own s 100
}

@test "a copy that would pause too long is refused with the ways out, and works unmounted" {
  pool_on ext4 1G
  faulty_start "$POOL_OPTION" --set plugins.loop.max_pause=1ms
  make_class small fsType=ext4
  orlop create db --class small --size 200Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db" 100
  run -1 orlop snapshot db s
  says 'max_pause is 0.001 s: raise that setting, cut it while it is not in use, or move the pool'
  equals "$(calls pause)" 0
  orlop unmount db
  await equals_output "" orlop get vs -o name
  run -0 orlop snapshot db s
  says 'cut while nothing used it'
}

raw_claim() {
  claim raw 32Mi '.spec.volumeMode = "Block" | .metadata.annotations["orlop.io/mount-path"] =
    "'"$SANDBOX/raw"'"' | orlop apply -f -
}

@test "a raw volume is cut at one instant under a writer, and reverts" {
  pool_on xfs 1G
  agent_start "$POOL_OPTION"
  raw_claim
  exec {held}<>"$SANDBOX/raw"
  echo unsynced >&"$held"
  orlop snapshot raw s
  exec {held}>&-
  orlop create copy --from-snapshot s --size 64Mi --mount "$SANDBOX/copy"
  equals "$(head -n 1 "$SANDBOX/copy") $(blockdev --getsize64 "$SANDBOX/copy")" "unsynced $((64 * MIB))"

  scribble "$SANDBOX/raw" 0 0 >"$SANDBOX_ROOT/writer" 3>&- &
  writer=$!
  await grep writing "$SANDBOX_ROOT/writer"
  orlop snapshot raw busy
  run -1 orlop revert raw s
  says "scribble (pid $writer)"
  kill "$writer" && wait "$writer"
  writer=
  await progress_is raw .state Ready
  orlop revert raw s
  cmp -n $((32 * MIB)) "$SANDBOX/raw" "$SANDBOX/copy"
}

@test "without reflinks, a raw volume that is written to is refused" {
  pool_on ext4 1G
  agent_start "$POOL_OPTION"
  raw_claim
  orlop snapshot raw quiet
  scribble "$SANDBOX/raw" 0 0 >"$SANDBOX_ROOT/writer" 3>&- &
  writer=$!
  await grep writing "$SANDBOX_ROOT/writer"
  await is_refused_as_written
}

# On a crowded machine the writer may sleep through one whole copy.
is_refused_as_written() {
  [[ $(orlop snapshot raw "s$RANDOM" 2>&1) == *'was written to while it was copied'* ]]
}

@test "revert keeps the claim, its size, mount and settings, and can itself be undone" {
  begin_with xfs 1G
  orlop snapshot db before
  uid=$(field pvc db .metadata.uid)
  orlop set db --protect on --limit 1Gi
  orlop grow db 128Mi || true
  echo mistake >"$SANDBOX/db/later" && rm "$SANDBOX/db/data"
  run -0 orlop revert db before
  kept=$(grep -oP 'kept as the snapshot \K.*' <<<"$output")
  data_intact "$SANDBOX/db"
  [[ ! -e $SANDBOX/db/later ]]
  at_least "$(size_mib "$SANDBOX/db")" 100
  at_least "$(allocated_mib "$POOL/$(volume_field db .handle).img")" 128
  field_is pvc db '[.metadata.uid, .metadata.annotations["orlop.io/protect"]] | join(" ")' "$uid true"
  has_event Reverted "$kept"

  run -1 orlop revert db "$kept" --discard
  says 'it is protected'
  orlop revert db "$kept"
  equals "$(<"$SANDBOX/db/later")" mistake
}

@test "revert refuses a busy volume, another's snapshot and a state that it cannot keep" {
  begin_with xfs 1G
  orlop snapshot db s
  echo present >"$SANDBOX/db/file"
  (cd "$SANDBOX/db" && exec sleep 600) 3>&- &
  writer=$!
  await grep -x sleep "/proc/$writer/comm"
  run -1 orlop revert db s
  says "sleep (pid $writer)"
  kill "$writer" && wait "$writer" || true
  writer=
  await progress_is db .state Ready

  orlop create other --from-snapshot s
  run -1 orlop revert other s
  says 'is of another volume'

  fault snapshot_cut.before no_space
  run -1 orlop revert db s
  says 'db was not reverted: its present state cannot be kept'
  await progress_is db .state Ready
  equals "$(<"$SANDBOX/db/file") $(snapshot_names)" "present s"

  fault revert.before final
  run -1 orlop revert db s --discard
  await progress_is db .state Ready
  [[ -e $SANDBOX/db/file ]]
  mend revert.before
  orlop revert db s --discard
  [[ ! -e $SANDBOX/db/file ]]
}

@test "a copy that cannot hold its source is refused, and is never empty" {
  mkdir "$SANDBOX/second"
  pool_on xfs 1G
  agent_start "$POOL_OPTION" --set plugins.second.plugin=loop \
    --set "plugins.second.pool_dir=$SANDBOX/second"
  make_class here pool=loop fsType=ext4
  make_class butter pool=loop fsType=btrfs
  make_class there pool=second fsType=ext4
  orlop create data --class here --size 64Mi --mount "$SANDBOX/data"
  orlop snapshot data s
  run -1 orlop create copy --from-snapshot s --size 32Mi
  says 'make it with a size of 64Mi or more'
  run -1 orlop create copy --from-claim data --size 32Mi
  says 'make it with a size of 64Mi or more'
  run -1 orlop create copy --from-snapshot t
  says 'not found'
  run -2 orlop create copy --from-snapshot s --from-claim data
  run -1 orlop apply -f <(claim copy 64Mi '.spec += {volumeMode: "Block", storageClassName: "here",
    dataSource: {apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "s"}}')
  says 'has the volumeMode Filesystem'
  run -1 orlop create copy --from-snapshot s --class butter
  says 'its source holds ext4, not btrfs'
  run -1 orlop create far --from-claim data --class there
  says 'its source is in the pool loop'
  run -1 orlop apply -f <(claim copy 64Mi '.metadata.namespace = "other" | .spec += {
    storageClassName: "here",
    dataSource: {apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "s"}}')
  says 'does not exist in this namespace'
  equals "$(orlop get pv -o name | wc -l)" 1

  rm "$POOL"/.snapshots/*.img
  run orlop get snapshots
  says Lost
  run -1 orlop create lost --from-snapshot s
  orlop delete pvc copy far
  orlop delete snapshot s
}

@test "a plugin without snapshots is refused clearly" {
  agent_start
  new_disk plain 64M
  mkfs.ext4 -q "$DISK"
  orlop create disk --device "$DISK" --mount "$SANDBOX/plain"
  run -1 orlop snapshot disk s
  says 'the pool block has no snapshots or clones'
  run -1 orlop create copy --from-claim disk --class standard
  says 'the pool block has no snapshots or clones'
  field_is pvc copy .status.phase Pending
}

@test "a snapshot of a volume that was never mounted gives a new, empty one" {
  agent_start
  make_class small fsType=ext4
  orlop create db --class small --size 32Mi
  orlop snapshot db blank
  orlop create copy --from-snapshot blank --mount "$SANDBOX/copy"
  equals "$(findmnt -no FSTYPE "$SANDBOX/copy")" ext4
  orlop mount db "$SANDBOX/db"
  run -1 orlop revert db blank
  says 'from before the volume was first mounted'
}

@test "deletions during a cut and during a restore finish unaided, and nothing leaks" {
  begin_with xfs 1G
  fault snapshot_cut.after hang
  orlop snapshot db s --no-wait
  await called snapshot_cut 1
  orlop delete snapshot s --no-wait
  mend
  await equals_output "" orlop get vsc -o name
  equals "$(ls -A "$POOL/.snapshots")" ""

  orlop snapshot db s
  fault restore.before hang
  orlop create copy --from-snapshot s --mount "$SANDBOX/copy" --no-wait
  orlop create unwanted --from-claim db --no-wait
  await called restore 2
  orlop delete snapshot s --no-wait
  orlop delete pvc unwanted db --no-wait
  await has_event SnapshotDeletePending default/copy
  mend
  await progress_is copy .state Ready
  data_intact "$SANDBOX/copy"
  orlop delete pvc copy
  await nothing_is_kept
}

@test "recover brings snapshots back, with the state folder and the source gone" {
  begin_with xfs 1G
  orlop snapshot db nightly
  time=$(field vs nightly .status.creationTime)
  orlop delete pvc db
  reboot_under "$STATE"
  rm -r "$STATE"
  agent_start "$POOL_OPTION" --set node_name=renamed
  run -0 orlop recover --dry-run
  says 'nightly would be recovered'
  orlop recover
  await field_is vs nightly .status.creationTime "$time"
  run -0 orlop recover
  says 'nothing to recover'
  make_class any
  orlop create db --from-snapshot nightly --class any --mount "$SANDBOX/db"
  data_intact "$SANDBOX/db"
  orlop delete pvc db
  orlop delete snapshot nightly
  nothing_is_kept
}

# import_manifest NAMESPACE NAME HANDLE
import_manifest() {
  jq -n --arg in "$1" --arg name "$2" --arg handle "$3" '{apiVersion: "v1", kind: "List", items: [
    {kind: "VolumeSnapshotContent", metadata: {name: $name}, spec: {driver: "csi.orlop.io",
      deletionPolicy: "Delete", source: {snapshotHandle: $handle},
      volumeSnapshotRef: {namespace: $in, name: $name}}},
    {kind: "VolumeSnapshot", metadata: {namespace: $in, name: $name},
      spec: {source: {volumeSnapshotContentName: $name}}}
    | .apiVersion = "snapshot.storage.k8s.io/v1"]}'
}

@test "storage stays under Retain, and while a second content has it" {
  begin_with xfs 1G
  orlop apply -f - <<END
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata: {name: kept}
driver: csi.orlop.io
deletionPolicy: Retain
END
  orlop snapshot db s --class kept
  handle=$(snapshot_detail s .handle)
  orlop delete snapshot s
  orlop delete "$(orlop get vsc -o name)"
  for name in one two; do
    import_manifest default "$name" "$handle" | orlop apply -f -
    await field_is vs "$name" .status.readyToUse true
  done
  # A content is bound only to the snapshot that it names.
  snapshot_manifest thief db '.spec.source = {volumeSnapshotContentName: "one"}' | orlop apply -f -
  await has_event SnapshotContentMisbound
  orlop delete snapshot thief one
  orlop create copy --from-snapshot two --mount "$SANDBOX/copy"
  data_intact "$SANDBOX/copy"
  orlop delete snapshot two
  equals "$(ls -A "$POOL/.snapshots")" ""
}

@test "a snapshot of a newer format is neither used nor destroyed" {
  begin_with xfs 1G
  orlop snapshot db s
  sed -i 's/\\"version\\":1/\\"version\\":2/' "$POOL"/.snapshots/*.json
  run -1 orlop create copy --from-snapshot s
  says 'a newer orlop'
  # A claim that still waits for the snapshot would put off its deletion.
  orlop delete pvc copy --ignore-not-found
  orlop delete snapshot s --no-wait
  await has_event SnapshotDeleteError 'a newer orlop'
  compgen -G "$POOL/.snapshots/*.img"
}

@test "mistakes in manifests and with the service off are named" {
  agent_start
  run -1 orlop apply -f <(snapshot_manifest s db '.spec.source.volumeSnapshotContentName = "x"')
  says 'give either a persistentVolumeClaimName or a volumeSnapshotContentName'
  snapshot_manifest s db | orlop apply -f -
  await has_event SnapshotContentCreationFailed 'the claim db does not exist'
  run -1 orlop apply -f <(snapshot_manifest s other)
  says immutable
  orlop create db --size 304Mi
  await field_is vs s .status.readyToUse true
  run -1 orlop snapshot db t --class none
  says 'there is no VolumeSnapshotClass "none"'
  agent_stop
  agent_start --set plugins.snapshots.enabled=false
  run -1 orlop snapshot db u
  says 'orlop plugin list'
  run -1 orlop create copy --from-claim db
  says 'would give an empty volume'
}

@test "a snapshot and a claim that is made from it can be applied together" {
  agent_start
  orlop create data --size 300Mi --mount "$SANDBOX/data"
  orlop apply -f "$ORLOP_SOURCE/etc/examples/snapshot.yaml"
  field_is pvc copy .status.phase Bound
  not has_event ProvisioningFailed
}
