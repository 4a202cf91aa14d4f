#!/usr/bin/env bats
# orlop plugin check and info, on plugins that are broken on purpose and on those that are shipped.

load lib/common

setup() {
  ((EUID == 0)) || skip "needs root"
  BROKEN=$ORLOP_BUILD/tests/plugins/kit/broken.so
  SNAPSHOTS=$ORLOP_BUILD/tests/plugins/kit/broken-snapshots.so
  POOL=$BATS_TEST_TMPDIR/pool
  export TMPDIR=$BATS_TEST_TMPDIR/tmp
  mkdir "$POOL" "$TMPDIR"
}

teardown() {
  :
}

tidy() {
  equals "$(find "$POOL" "$TMPDIR" -mindepth 1)" "" && equals "$(loops_under "$TMPDIR")" ""
}

# finds FAULT CHECK EXPLANATION [OPTION...]
finds() {
  run -1 orlop plugin check "$BROKEN" --set "fault=$1" --set "markers=$POOL" --only "$2" \
    --expression broken:hourly "${@:4}" &&
    says "FAIL  " && says "$3" && tidy
}

# spots FAULT CHECK EXPLANATION: the same for snapshots.
spots() {
  BROKEN=$SNAPSHOTS finds "$@"
}

# finds_hang FAULT CHECK EXPLANATION: on a busy machine, a sound call can outlast a short timeout.
finds_hang() {
  local timeout
  for timeout in 1s 5s 25s; do
    finds "$@" --timeout "$timeout" && return
    find "$POOL" -mindepth 1 -delete
  done
  return 1
}

@test "the kit passes a sound plugin of four kinds, and info describes it" {
  run -0 orlop plugin check "$BROKEN" --set "markers=$POOL" --expression broken:hourly
  says "31 passed, 0 failed, 14 skipped"
  tidy
  run -0 orlop plugin info "$BROKEN"
  says "has         claims, create, destroy, attach, expand, usage, stage, unstage, grow"
  says "Schedule interface:"
  says 'fault (text, default "none"): what it does wrong'
  says "password (text, secret): a secret"
}

@test "the kit explains each fault of a volume plugin, and removes its volumes" {
  finds greedy "own type" "it claims a type that does not exist"
  finds needs-type "own type" "it crashed (Segmentation fault) in volume.claims"
  finds fickle "own type" "claims gave two answers"
  finds none "own type" 'it does not claim the type "other"' --type other
  finds needs-label "no earlier data" "create gave ORLOP_INVALID instead of ORLOP_OK: it has no label"
  finds overstates "usage gives" "more bytes available than it has in all"
  finds usage-resurrects "usage gives" "after usage of a missing volume, gave ORLOP_OK"
  finds_hang never-used "usage gives" "usage says 0 bytes used and 5242881 available"
  finds_hang all-zero "usage gives" "usage says 0 bytes used and 0 available"
  finds unenforced "to its size" "a volume of 5242881 bytes took 38797313"
  finds any-handle "malformed handle" 'attach took the handle "../"'
  finds grows-once "grow follows" "a repeated grow gave ORLOP_FINAL"
  finds grow-loses-data "grow follows" "the data that was written is gone"
  finds new-each-time "repeated create" "a repeated call described another volume"
  finds rounds-down "repeated create" "create made less than was asked for"
  finds keeps-data "no earlier data" "a new volume shows earlier data"
  finds forgets "repeated attach" "attach gave ORLOP_NOT_FOUND instead of ORLOP_OK: it is not in my"
  finds shrinks "expand keeps" "expand changed a volume that was large enough"
  finds loses-data "expand keeps" "the data that was written is gone"
  finds overflows "beyond the pool" "create did not refuse 18446744073709551615 bytes"
  finds resurrects "missing volume" "attach of a missing volume gave ORLOP_OK instead of ORLOP_NOT_F"
  finds mute "missing volume" "volume.attach gave ORLOP_NOT_FOUND and no cause"
  finds errno "missing volume" "volume.attach gave -2, which is no status"
  finds races "volumes are handled side by side" "made at once have the same handle"
  finds one-folder "volumes are handled side by side" "the data has changed"
  finds records-secret "repeated create" "a secret of the request appears in an attribute"
  finds logs-secret "repeated create" "the secret setting password appears in the log" \
    --set password=swordfish --verbose
  [[ $output != *swordfish* ]]
}

@test "the kit passes sound snapshots, and info shows their slots" {
  run -0 orlop plugin check "$SNAPSHOTS" --set "markers=$POOL" --only "snapshot: "
  says "16 passed, 0 failed, 1 skipped"
  tidy
  run -0 orlop plugin info "$SNAPSHOTS"
  says "expand, snapshot_cut, snapshot_finish, snapshot_find, snapshot_list, snapshot_destroy, restore, revert"
}

@test "the kit explains each fault of snapshots, and removes them" {
  spots empty "idle volume" "a restored volume lacks the data that was there at the cut"
  spots empty-if-gone "a missing one" "restore from a missing snapshot gave ORLOP_OK instead of ORLOP_NOT_F"
  spots links "idle volume" "a restored volume lacks the data that was there at the cut"
  spots copies-in-finish "idle volume" "a restored volume lacks the data that was there at the cut"
  spots copies-early "between pause" "the volume changed just before pause returned"
  spots copies-late "between pause" "and just after resume"
  spots never-pauses "between pause" "neither called pause nor gave ORLOP_SNAPSHOT_FROZEN"
  spots pauses-twice "between pause" "snapshot_cut called pause 2 times"
  spots ignores-pause "a pause or a resume" "snapshot_cut succeeded though pause had failed"
  spots torn "cannot be held" "the snapshot is of no one instant"
  spots born-labelled "has a label" "an unfinished snapshot has a label"
  spots short-label "has a label" "snapshot_find gives another label than was set"
  spots no-size "has a label" "snapshot_find gives 0 bytes, but the volume had 5242881"
  spots hides-unfinished "left unfinished" "snapshot_list shows the snapshot 0 times, not 1"
  spots is-a-volume "is no volume" "a new volume shows earlier data"
  spots ignores-add "failure of add" "snapshot_list, after add had failed, gave ORLOP_OK"
  spots shares independent "after a write to one copy, another lacks the data"
  spots dies-with-source "any order" "destroying the copy, the source and then the snapshot: restore gave ORLOP_NOT_F"
  spots may-format "may be larger" "restore gives ORLOP_VOLUME_MAY_FORMAT"
  spots stays-small "may be larger" "restore made less than was asked for"
  spots starts-over "repeated restore" "a volume's own data is lost after a repeated restore"
  spots needs-snapshot "repeated restore" "repeated after its snapshot had gone, restore gave ORLOP_NOT_F"
  spots reverts-nothing "revert brings" "a reverted volume lacks the data that was there at the cut"
  spots overlays "revert brings" "still has a file that was made after the cut"
  spots uses-it-up "revert brings" "snapshot_list shows the snapshot 0 times, not 1"
  spots half-done cancelled "with restore cancelled at its question number 1: a restored volume lacks"
  spots clears-first cancelled "own data is lost after a revert that failed"
  spots crashes "idle volume" "it crashed (Segmentation fault) in volume.restore"
  [[ $output != *"may be left"* ]]
  run -1 orlop plugin check "$SNAPSHOTS" --set fault=undeletable --only "left unfinished"
  says "-shot (a snapshot)"
}

# The volume template, changed so that it leaves the device's new size to a grow that runs PROGRAM.
template_with_grow() {
  sed -e 's/@NAME@/lazy/; s/"losetup", "--set-capacity"/"true"/' \
    -e 's/\.expand = expand,/& .grow = grow,/' -e "/^static const struct orlop_volume_ops/i \\
static orlop_status grow(void *instance, struct orlop_call *call, const struct orlop_volume *volume, \\
  const struct orlop_volume_mount *mount) \\
{ return run(call, (const char *[]){\"$1\", \"--set-capacity\", volume->source, NULL}, NULL); }" \
    "$ORLOP_SOURCE/sdk/templates/volume/plugin.c" |
    cc -x c -shared -fPIC -D_GNU_SOURCE -I "$ORLOP_SOURCE/sdk/include" -o "$BATS_TEST_TMPDIR/lazy.so" -
}

@test "the kit measures a raw device after grow" {
  [[ -e /dev/loop-control ]] || skip "needs loop devices"
  template_with_grow losetup
  run -0 orlop plugin check "$BATS_TEST_TMPDIR/lazy.so" --raw --only "grow follows"
  says "1 passed"
  template_with_grow true
  run -1 orlop plugin check "$BATS_TEST_TMPDIR/lazy.so" --raw --only "grow follows"
  says "the device has 6291456 bytes, but 12582912 were reported"
  tidy
}

@test "the kit finds a handle that is pasted into a file's path" {
  [[ -e /dev/loop-control ]] || skip "needs loop devices"
  sed "s/@NAME@/trusting/; s/strchr(handle, '.')/0/" "$ORLOP_SOURCE/sdk/templates/volume/plugin.c" |
    cc -x c -shared -fPIC -D_GNU_SOURCE -I "$ORLOP_SOURCE/sdk/include" -o "$BATS_TEST_TMPDIR/trusting.so" -
  run -1 orlop plugin check "$BATS_TEST_TMPDIR/trusting.so" --only "malformed handle"
  says 'attach took the handle "../trusting/contract-'
  tidy
}

@test "the kit names the volumes that a plugin will not let it remove" {
  local fault
  for fault in undeletable destroys-once unstages-once; do
    run -1 orlop plugin check "$BROKEN" --set "fault=$fault" --only "missing volume"
    says "instead of ORLOP_OK"
    [[ $fault == unstages-once ]] || says "these volumes may be left in its pool: contract-"
    tidy
  done
}

@test "a crash, an exit, a hang and an interrupt leave nothing behind" {
  finds crashes "volume: " "it crashed (Segmentation fault) in volume.attach"
  says "1 passed, 11 failed, 13 skipped"
  finds crash-in-create "repeated create" "it crashed (Segmentation fault) in volume.create"
  finds exits "repeated attach" "it ended the process (status 0) in volume.attach"
  finds_hang hangs "volume: " "it hung in volume.attach"
  says "The rest was not tried, after a hang"

  rmdir "$POOL/../hung"
  orlop plugin check "$BROKEN" --set fault=hangs --set "markers=$POOL" >"$POOL.log" 3>&- &
  await test -d "$POOL/../hung"
  kill -TERM $!
  not wait $!
  grep -q "after an interrupt" "$POOL.log"
  tidy
}

@test "the kit explains each fault of a life cycle, a source, a schedule and a service" {
  finds no-start "plugin: " "failed to start: not today"
  finds early-thread "create changes" "a thread is running after create"
  finds early-folder "create changes" "create made the state folder"
  finds lost-thread "stop and destroy" "a thread is running after stop"

  finds unsized "well formed" "a sample's size is not set"
  finds off-subject "well formed" "subject is not one of those that were asked for"
  finds seconds "well formed" "time is not nanoseconds"
  finds deltas "who asked before" "gave 1 samples of the node and volumes, and the same again gave 0"
  finds lost-descriptor "who asked before" "a file descriptor is still open after collect"
  finds gives-up "hide the next" "it did not measure the next"
  finds ignores-add "failure of add" "after add had failed, gave ORLOP_OK"

  finds greedy "foreign expression" 'it claims ""'
  finds greedy "alone claims" 'cron claims "0 0 * * *" too' --expression "0 0 * * *"
  finds any-zone "bad zone" "is not refused as ORLOP_INVALID"
  finds wraps "bad zone" "has a time after the end of time"
  finds stands-still "times rise" "is not later"
  finds drifts "times rise" "T01:00:00Z, but after 2027-03-20T00:40:00Z comes"
  finds sets-zone "zone of the process" "it changed the time zone of the whole process"

  finds no-open "lets the loop run" "failed to start: not today"
  finds exits-on-delete "claim's changes" "it ended the process (status 3) in a "
  finds_hang silent-validator "claim's changes" "which must call review_finish"
  finds doctor-crashes doctor "it crashed (Segmentation fault) in doctor"
  finds added-doctor-crashes doctor "it crashed (Segmentation fault) in doctor, or a function given"
  finds_hang doctor-hangs doctor "it hung in doctor"
  finds mute-doctor doctor "a finding has no text"
  finds service-thread "opens again" "a thread is running after the agent has stopped"
}

# Those of volumes, filesystems and schedules are held to the same contracts in tests/contract.
@test "shipped sources and services pass the kit" {
  local plugins=$ORLOP_BUILD/lib/orlop name
  for name in statfs cgroup mounts autogrow cronjob jobs summary; do
    orlop plugin check "$plugins/$name.so"
  done
  orlop plugin check "$plugins/kubelet.so" --set "root_dir=$POOL" --set "log_dir=$POOL"
  orlop plugin check "$plugins/optional/csi.so" --set "endpoint=$BATS_TEST_TMPDIR/csi.sock" \
    --set "registration_dir=$BATS_TEST_TMPDIR"
  orlop plugin check "$plugins/optional/docker.so" --set "socket=$BATS_TEST_TMPDIR/docker.sock"
  tidy
}

@test "mistakes in asking for the kit are named" {
  run -1 orlop plugin check "$POOL/none.so"
  says "none.so: No such file"
  run -1 orlop plugin info "$BATS_TEST_FILENAME"
  says "it is not a plugin"
  run -1 orlop plugin check "$BROKEN" --set falt=x
  says 'did you mean'
  run -1 orlop plugin check "$BROKEN" --parameter colour=red --only "repeated create"
  says colour
  cp "$BROKEN" "$POOL/libbroken.so"
  run -1 orlop plugin check "$POOL/libbroken.so"
  says "only from a file named broken.so"
  run -2 orlop plugin check "$BROKEN" --set fault
  says "--set takes KEY=VALUE"
  run -2 orlop plugin check "$BROKEN" --only "no such words"
  run -2 orlop plugin info "$BROKEN" --raw
  says "--raw is for plugin check"
  run -2 orlop plugin chek "$BROKEN"
  says "plugin check"
}
