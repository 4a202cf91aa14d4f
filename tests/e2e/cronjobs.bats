#!/usr/bin/env bats
# The controller's rules are tested with a clock of its own, in tests/unit/cronjob.
# shellcheck disable=SC2016 # the scripts are for the jobs' shells

load lib/common
load lib/jobs

teardown() {
  jobs_end
}

no_jobs() {
  orlop get jobs -o json | jq -e '.items == []'
}

metric() {
  api /metrics | grep "^orlop_cronjob_$1{.*cronjob=\"$2\""
}

@test "a CronJob runs on time, is suspended and resumed, and takes its Jobs with it" {
  agent_start
  run -1 make_cronjob bad '{"schedule": "0 0 * * 7"}' true
  says "Sunday is 0"
  run -1 make_cronjob bad '{"schedule": "0 0 31 2 *"}' true
  says "never comes"
  run -1 make_cronjob bad '{"schedule": "CRON_TZ=UTC @daily"}' true
  says spec.timeZone
  run -1 make_cronjob bad '{"schedule": "daily", "timeZone": "Europe/Berlni"}' true
  says Europe/Berlin

  make_cronjob far '{"schedule": "2190-01-02 03:04", "timeZone": "Asia/Tokyo"}' true
  make_cronjob tick '{"schedule": "@every 1s", "successfulJobsHistoryLimit": 1}' 'echo tick | tee -a $S/ticks'
  await lines_in "$SANDBOX/ticks" 2
  equals "$(api /orlop/v1/cronjobs | jq -r '.items[] | select(.name == "far").nextRun')" 2190-01-01T18:04:00Z
  run orlop get cronjobs
  says NEXT

  run -0 orlop resume tick
  says "unchanged: it is not suspended"
  orlop suspend cronjob/tick
  run -0 orlop suspend tick
  says "unchanged: it is suspended already"
  await field_is cronjob tick .status.active null
  await not metric next_run_timestamp_seconds tick
  await metric last_success_timestamp_seconds tick
  await logs_are tick tick
  orlop resume tick
  await lines_in "$SANDBOX/ticks" $(($(wc -l <"$SANDBOX/ticks") + 1))
  await has_event SuccessfulDelete

  orlop delete cronjob tick
  await no_jobs
}

@test "orlop run waits for the outcome, and respects Forbid" {
  agent_start
  make_cronjob fails '{"schedule": "@yearly"}' 'echo oops; exit 4'
  run -1 orlop run fails
  says "exited with status 4"
  run -0 orlop logs fails
  says oops
  await metric last_failure_timestamp_seconds fails
  run -1 orlop run fials
  says fails

  make_cronjob fleeting '{"schedule": "@yearly", "successfulJobsHistoryLimit": 0}' true
  run -0 orlop run fleeting
  says completed

  make_cronjob single '{"schedule": "@yearly", "concurrencyPolicy": "Forbid"}' '
    exec >>$S/single
    trap "echo ending; until test -e $S/go; do sleep 0.02; done; echo ended; exit" TERM
    sh -c "echo started; exec sleep 600" &
    wait' 'pod.terminationGracePeriodSeconds = 50'
  orlop run single --no-wait
  await test -s "$SANDBOX/single"
  run -1 orlop run single
  says "still running"

  # The next Job waits for the processes of a deleted one, too.
  orlop delete job "$(orlop get jobs -o json | jq -r '.items[].metadata.name | select(startswith("single"))')"
  await grep -q ending "$SANDBOX/single"
  orlop run single --no-wait
  await waits_for single "have not ended yet"
  agent_stop
  agent_start
  await waits_for single "have not ended yet"
  touch "$SANDBOX/go"
  await lines_in "$SANDBOX/single" 4
  equals "$(xargs <"$SANDBOX/single")" "started ending ended started"
}

# shows TEXT COMMAND...
shows() {
  output=$(orlop "${@:2}" || true)
  says "$1"
}

has_warning() {
  api /api/v1/events | jq -e --arg kind "$1" --arg reason "$2" \
    'any(.items[]; .involvedObject.kind == $kind and .reason == $reason and .type == "Warning")'
}

@test "a CronJob that fails or lacks its claim shows in get, describe and doctor, until it is mended" {
  agent_start
  make_cronjob fine '{"schedule": "@yearly"}' true
  make_cronjob fails '{"schedule": "@yearly"}' 'test -e $S/mended || exit 4'
  not shows PROBLEM get cronjobs
  make_cronjob lacks '{"schedule": "@yearly"}' true 'claim("data"; "/mnt")'
  run -1 orlop run fails

  await shows 'Failing: see "orlop logs fails-manual-' get cronjobs
  shows "MissingClaim: create the claim data" get cronjobs
  shows "AGE   PROBLEM" get cronjob lacks
  not shows PROBLEM get cronjob fine
  shows "exited with status 4" describe cronjob fails
  shows "What to do:       create the claim data" describe cronjobs
  run -0 orlop doctor
  says "the CronJob default/fails: its last Job failed"
  says "the CronJob default/lacks: it names the claim data, which does not exist"
  await has_warning CronJob SawCompletedJob
  await has_warning Job BackoffLimitExceeded

  touch "$SANDBOX/mended"
  orlop run fails
  orlop create data --size 300Mi
  await not shows PROBLEM get cronjobs
  not shows "the CronJob" doctor
}

@test "a Job that cannot start or is being retried shows before it has failed, also in its CronJob" {
  agent_start --set plugins.jobs.retry_delay=1h
  make_cronjob restarts '{"schedule": "@yearly"}' 'exit 5' '.backoffLimit = 6 | pod.restartPolicy = "OnFailure"'
  orlop run restarts --no-wait
  make_job again 'exit 6' '.backoffLimit = 6'
  make_job waits true 'claim("data"; "/mnt")'
  make_job over 'exit 7'
  await shows 'Retrying: see "orlop logs restarts-manual-' get cronjobs
  await shows 'Retrying: see "orlop logs again"' get job again
  await shows "FailedScheduling: the Job waits cannot start: The claim data" describe job waits
  job_ends over "exited with status 7"
  not shows PROBLEM get job over
  await has_warning Job BackoffLimitExceeded
  run -0 orlop doctor
  says "the CronJob default/restarts"
  says "exited with status 6"
  says "the Job waits cannot start"
}

@test "a CronJob whose last slot is years ahead runs again, and says so" {
  agent_start
  make_cronjob pulse '{"schedule": "@every 1s", "suspend": true}' 'echo >>$S/runs'
  api /apis/batch/v1/namespaces/default/cronjobs/pulse/status -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d '{"status": {"lastScheduleTime": "2190-01-01T00:00:00Z"}}'
  await shows "ClockWentBack: check the clock" get cronjobs
  shows "default/pulse: The clock has been at 2190-01-01T00:00:00Z" doctor
  orlop resume pulse
  await lines_in "$SANDBOX/runs" 2
  not shows PROBLEM get cronjobs
}

@test "no slot runs twice, however the agent is killed" {
  local i round
  agent_start
  for i in 1 2 3; do
    make_cronjob "c$i" '{"schedule": "*:*:*", "successfulJobsHistoryLimit": 0}' 'echo $POD >>$S/runs' \
      '.ttlSecondsAfterFinished = 0 | .backoffLimit = 6
       | main.env += [{name: "POD", valueFrom: {fieldRef: {fieldPath: "metadata.name"}}}]'
  done
  # Each kill comes a little later after a slot, among the writes that follow it.
  for round in 002 006 015 040; do
    sleep "$(awk -v now="$EPOCHREALTIME" -v late="0.$round" 'BEGIN {print 1 + late - (now - int(now))}')"
    agent_kill
    agent_start
  done
  await lines_in "$SANDBOX/runs" 12
  equals "$(sed 's/-[0-9]*$//' "$SANDBOX/runs" | sort | uniq -d)" ""
}

@test "the example dumps a database as its own user into another pool, and the dump restores" {
  command -v sqlite3 >/dev/null || skip "needs sqlite3"
  local example=$ORLOP_SOURCE/etc/examples/database-dump
  small_disk "$SANDBOX/disk" 4G
  mkdir "$SANDBOX/disk/orlop"
  sed "s|/mnt/backup|$SANDBOX/disk|" "$example/backup-pool.conf" >"$SANDBOX_ROOT/orlop.conf"
  agent_start -c "$SANDBOX_ROOT/orlop.conf"
  sed "s|/srv/shop|$SANDBOX/shop|" "$example/shop.yaml" | orlop apply -f -
  local sql=(setpriv --reuid 2001 --regid 2001 --clear-groups sqlite3 "$SANDBOX/shop/shop.db")
  "${sql[@]}" "pragma journal_mode = wal; create table orders(item); insert into orders values ('tea'), ('rye')"

  orlop run shop-dump
  orlop mount shop-dumps "$SANDBOX/dumps" --read-only
  equals "$(stat -c %u "$SANDBOX"/dumps/shop-*.sql.gz)" 2001
  equals "$(loops_under "$SANDBOX/disk" | wc -l)" 1

  "${sql[@]}" "drop table orders"
  orlop apply -f "$example/restore/job.yaml"
  job_ends shop-restore Complete
  equals "$(sqlite3 "$SANDBOX/shop/restored.db" "select item from orders" | xargs)" "tea rye"
}
