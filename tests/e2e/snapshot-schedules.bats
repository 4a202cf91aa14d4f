#!/usr/bin/env bats
# Snapshots on a schedule. tests/unit/snapshots has the rules of retention.

# shellcheck source=tests/e2e/lib/snapshots.bash
source "$BATS_TEST_DIRNAME/lib/snapshots.bash"

setup() {
  test_begin 2G
  faulty_start
  make_class small fsType=ext4
}

# scheduled: the ready snapshots that a schedule made, the oldest first.
scheduled() {
  api '/apis/snapshot.storage.k8s.io/v1/volumesnapshots?labelSelector=orlop.io/scheduled' |
    jq -r '.items[] | select(.status.readyToUse and (.metadata.deletionTimestamp | not)).metadata.name'
}

scheduled_at_least() {
  at_least "$(scheduled | wc -l)" "$1"
}

# metric NAME
metric() {
  api /metrics | awk -v name="$1{" 'index($1, name) == 1 {print $2}'
}

is_overdue() {
  awk -v age="$(metric orlop_snapshot_age_seconds)" -v limit="$(metric orlop_snapshot_age_limit_seconds)" \
    'BEGIN {exit !(limit != "" && age > limit)}'
}

@test "retention removes only what the schedule made, and a pinned one stays" {
  orlop create db --class small --size 32Mi --mount "$SANDBOX/db"
  orlop create other --class small --size 32Mi --snapshots @yearly
  orlop snapshot db by-hand
  run -0 orlop set db --snapshots '@every 1s' --keep last=100
  says 'gets a snapshot at "@every 1s", and keeps last=100'
  await scheduled_at_least 3
  mapfile -t first < <(scheduled)
  api "/apis/snapshot.storage.k8s.io/v1/namespaces/default/volumesnapshots/${first[0]}" -X PATCH \
    -H 'Content-Type: application/merge-patch+json' -d '{"metadata": {"labels": null}}'

  orlop set db --snapshots @yearly --keep last=1
  await equals_output 1 eval 'scheduled | wc -l'
  not orlop get snapshot "${first[1]}" || await not orlop get snapshot "${first[1]}"
  [[ ! $(scheduled) < ${first[-1]} ]]
  orlop get snapshot by-hand "${first[0]}"
  equals "$(orlop get jobs -o name)" ""
  not is_overdue

  orlop set db --snapshots none
  equals "$(metric orlop_snapshot_age_limit_seconds | wc -l)" 1
  orlop delete pvc db
  scheduled_at_least 1
}

@test "a class gives the schedule, by any schedule plugin, and a claim can turn it off" {
  make_class timely fsType=ext4 'snapshotSchedule=*-*-* *:*:*' snapshotKeep=last=2
  orlop create quiet --class timely --size 32Mi --snapshots none
  orlop create db --class timely --size 32Mi --mount "$SANDBOX/db"
  await scheduled_at_least 1
  oldest=$(scheduled | head -n 1)
  await not orlop get snapshot "$oldest"
  agent_stop
  faulty_start
  oldest=$(scheduled | tail -n 1)
  await not orlop get snapshot "$oldest"
  [[ $(snapshot_names) != *quiet* ]]
}

@test "after an outage, one snapshot is cut at once, with a Warning" {
  orlop create db --class small --size 32Mi --snapshots '@every 1s' --keep last=100
  await scheduled_at_least 1
  agent_stop
  stopped=$EPOCHSECONDS
  await eval "((EPOCHSECONDS > stopped + 3))"
  faulty_start
  await has_event SnapshotMissed 'was missed, so one is cut now'
  equals "$(api /apis/snapshot.storage.k8s.io/v1/volumesnapshots | jq --argjson at "$stopped" \
    '[.items[].metadata.annotations["orlop.io/scheduled-for"] | fromdate
      | select(. > $at and . <= $at + 3)] | length')" 0
}

@test "failures are Warnings, do not pile up, and never cost the newest good snapshot" {
  orlop create db --class small --size 32Mi --snapshots '@every 1s' --keep last=1
  await scheduled_at_least 1
  before=$(calls snapshot_cut)
  fault snapshot_cut.before no_space
  await has_event SnapshotFailed 'injected no_space fault'
  good=$(scheduled | tail -n 1)
  await called snapshot_cut $((before + 5))
  await is_overdue
  equals "$(scheduled)" "$good"
  (($(snapshot_names | wc -w) <= 2))
  mend
  await not orlop get snapshot "$good"
  scheduled_at_least 1
}

@test "a bad schedule or rule is refused with the fix, from a claim and from a class" {
  orlop create db --class small --size 32Mi
  run -1 orlop set db --snapshots hourly-ish
  says orlop.io/snapshot-schedule
  run -1 orlop set db --keep hourly:24
  says '"hourly:24" is no rule: write them as hourly=24,daily=7'
  run -1 orlop set db --keep last=0
  says 'must keep from 1 to 1000'
  run -1 make_class bad snapshotKeep=7
  says snapshotKeep
  run -1 orlop apply -f <(claim typo 32Mi '.metadata.annotations["orlop.io/snapshot-shedule"] = "@daily"')
  says orlop.io/snapshot-schedule
  orlop set db --snapshots @hourly --keep ' Hourly = 24, daily=7,'
}
