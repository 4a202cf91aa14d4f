#!/usr/bin/env bats
# CronJobs, Jobs and logs that the release made, used with today's build.
# shellcheck disable=SC2016 # the scripts are for the jobs' shells

# shellcheck source=tests/released/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# One Job runs at a time, so the second tick is from a Job that began after this call did.
ticks_twice() {
  await lines_in "$SANDBOX/data/ticks" $(($(wc -l <"$SANDBOX/data/ticks") + 2))
}

next_run() {
  api /orlop/v1/cronjobs | jq -r --arg name "$1" '.items[] | select(.name == $name).nextRun'
}

history_is_whole() {
  job_ends failing "Failed BackoffLimitExceeded" &&
    logs_are failing oops && logs_are report "the report" &&
    field_is cronjob report .status.lastSuccessfulTime "$reported" &&
    await equals_output 2190-01-01T18:04:00Z next_run report
}

@test "CronJobs keep running, and finished Jobs keep their outcomes and logs" {
  start_released
  orlop create data --size 320Mi --mount "$SANDBOX/data"
  touch "$SANDBOX/data/ticks"
  make_cronjob report '{"schedule": "2190-01-02 03:04", "timeZone": "Asia/Tokyo"}' 'echo the report'
  orlop run report
  await not field_is cronjob report .status.lastSuccessfulTime null
  reported=$(field cronjob report .status.lastSuccessfulTime)
  make_job failing 'echo oops; exit 4'
  make_cronjob tick '{"schedule": "@every 1s", "concurrencyPolicy": "Forbid"}' \
    'echo tick >>/data/ticks' 'claim("data"; "/data")'
  history_is_whole
  ticks_twice
  agent_stop

  start_today
  history_is_whole
  ticks_twice

  # A reboot would end the pods too.
  orlop suspend tick
  await field_is cronjob tick .status.active null
  await no_supervisors
  reboot_under "$SANDBOX"
  start_today
  history_is_whole
  await is_ready data
  orlop resume tick
  ticks_twice

  orlop delete cronjob tick report
  orlop delete job failing
  await none_exist jobs
  orlop delete pvc data
  await nothing_left
}

@test "pods that the release started run on, and today's build sees them end or stops them" {
  start_released
  orlop create data --size 320Mi
  make_job slow 'echo before; until [ -e $S/go ]; do sleep 0.1; done; echo after | tee /data/said' \
    'claim("data"; "/data")'
  make_job endless 'echo started; sleep infinity'
  await logs_are slow before
  await logs_are endless started
  agent_stop

  start_today
  touch "$SANDBOX/go"
  job_ends slow Complete
  logs_are slow $'before\nafter'
  orlop delete job endless
  await no_supervisors
  orlop mount data "$SANDBOX/data"
  equals "$(cat "$SANDBOX/data/said")" after
  orlop delete pvc data
  await nothing_left
}
