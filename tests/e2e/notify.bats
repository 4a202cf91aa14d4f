#!/usr/bin/env bats
# Being told of warnings and their ends. tests/unit/notify has the rules of grouping and retrying.
# shellcheck disable=SC2016 # the scripts are for other shells

load lib/common
load lib/autogrow
load lib/jobs
load lib/notify

setup() {
  test_begin 1G
  hook_start
}

teardown() {
  hook_stop
  jobs_end
}

# start [ORLOPD-OPTION...]
start() {
  agent_start --set "plugins.notify.url_file=$HOOK/url" --set health_interval=1s \
    --set pool_interval=1s "$@"
}

# small NAME [OPTION...]: a mounted claim.
small() {
  make_class small fsType=ext4
  orlop create "$1" --class small --size 32Mi --mount "$SANDBOX/$1" "${@:2}"
}

figure_is() {
  metric_is "orlop_notify_$1{name=\"notify\"}" "$2"
}

keeps_the_secret() {
  local shown
  shown=$(orlop doctor 2>&1; orlop plugin list -o json; api /metrics; cat "$LOG" "$STATE"/plugins/notify/*) || true
  [[ $shown == *orlop_notify_sent_total* && $shown != *s3cret* ]]
}

@test "a CronJob's failures are grouped, and only its next success ends them" {
  start --set plugins.notify.group_interval=1s
  make_job once 'exit 3'
  await told once BackoffLimitExceeded warning
  orlop delete job once
  make_cronjob backup '{"schedule": "@yearly", "failedJobsHistoryLimit": 1}' 'test -e $S/mended || exit 4'
  run -1 orlop run backup
  await told backup Failing warning
  was_told "CronJob default/backup: Failing: its last Job failed" | grep 'status 4.*orlop logs backup-'
  await told once BackoffLimitExceeded "warning gone"

  # A Job's end is recorded in whole seconds.
  await eval "((EPOCHSECONDS > $EPOCHSECONDS))"
  run -1 orlop run backup
  await was_told "(2 warnings since"
  await figure_is sent_total 4
  agent_stop
  start
  touch "$SANDBOX/mended"
  orlop run backup
  await told backup Failing "warning warning resolved"
  equals "$(wc -l <"$HOOK/messages")" 5
  jq -se 'map(select(.reason == "Failing")) | (map(.id) | unique | length == 1) and
    (last | .object.kind == "CronJob" and .count == 2 and (.ending | test("succeeded")))' "$HOOK/messages"
}

@test "a volume at its limit is told, until it has room" {
  start
  orlop create db --size 320Mi --limit 320Mi --mount "$SANDBOX/db"
  leave_free "$SANDBOX/db" 1
  await told db GrowthLimitReached warning
  rm "$SANDBOX"/db/filler.*
  await told db GrowthLimitReached "warning resolved"
  has_event VolumeHasRoom

  # Its second time at this size makes no Event, but must not leave "resolved" standing.
  leave_free "$SANDBOX/db" 1
  await told db GrowthLimitReached "warning resolved warning"
  agent_stop
  start --set plugins.notify.group_interval=1ms
  orlop set db --limit 600Mi
  await eval '(($(was_told "GrowthLimitReached: The volume has room again" | wc -l) == 2))'
  (($(size_mib "$SANDBOX/db") > 280))
}

@test "an unhealthy volume is told once across restarts, and so is an end that came meanwhile" {
  start --set plugins.notify.group_interval=1ms
  small sick
  small mended
  mount -t tmpfs cover "$SANDBOX/mended"
  xfs_io -x -c shutdown "$SANDBOX/sick"
  await told mended VolumeUnhealthy warning
  await told sick VolumeUnhealthy warning
  await figure_is sent_total 2
  await jq -e '[.warnings[].toldCount] == [1, 1]' "$STATE/plugins/notify/warnings.json"
  agent_kill
  umount "$SANDBOX/mended"
  start --set plugins.notify.group_interval=1ms
  await told mended VolumeUnhealthy "warning resolved"
  await eval '(($(grep -c "sick: VolumeUnhealthy" "$LOG") == 2))'

  # An unmounted filesystem is not examined, so its warning stands.
  orlop unmount sick
  await has_event VolumeHealthy
  orlop notify test
  told sick VolumeUnhealthy warning
  orlop mount sick "$SANDBOX/sick"
  await told sick VolumeUnhealthy "warning resolved"
}

@test "a mount that fails is told, until it is made" {
  start
  small db
  agent_stop
  umount "$SANDBOX/db"
  chattr -i "$SANDBOX/db"
  touch "$SANDBOX/db/stray"
  start
  await figure_is sent_total 1
  agent_stop
  start
  orlop notify test
  told db FailedMount warning
  chattr -i "$SANDBOX/db"
  rm "$SANDBOX/db/stray"
  await told db FailedMount "warning resolved"
  mountpoint "$SANDBOX/db"
}

@test "a pool that runs out is told, until it has room" {
  start
  small db
  leave_free "$SANDBOX" 12
  await told loop PoolNearlyFull warning
  orlop events | grep 'PoolNearlyFull.*The pool has .* free of'
  orlop describe pool loop | grep 'Warning *PoolNearlyFull'
  orlop delete pvc db
  rm "$SANDBOX"/filler.*
  await told loop PoolNearlyFull "warning resolved"
  has_event PoolHasRoom
}

@test "a missed snapshot is told, until one is ready" {
  start
  small db --snapshots '@every 1s'
  await eval 'orlop get snapshots -o name | grep db'
  agent_stop
  await eval "((EPOCHSECONDS > $EPOCHSECONDS + 2))"
  start
  await was_told "SnapshotMissed: The snapshot db-"
  jq -se 'map(select(.reason == "SnapshotMissed").status)[:2] == ["warning", "resolved"]' "$HOOK/messages"
}

@test "a failing webhook is retried and reported, is not followed elsewhere, and its URL shows nowhere" {
  start
  run -0 orlop notify test
  says "notify: the test was delivered"
  was_told "Test from orlop"
  grep -x 'POST /hooks/s3cret HTTP/1.1' "$HOOK/heads"
  grep -x 'Content-Type: application/json' "$HOOK/heads"
  not grep libcurl "/proc/$AGENT_PID/maps"

  hook_answers 307
  run -1 orlop notify test
  says "redirects (HTTP 307)"
  not grep '^POST /elsewhere' "$HOOK/heads"
  hook_answers 503
  make_job once 'exit 3'
  await eval 'orlop doctor | grep "receiver is failing (1 waiting, 0 dropped): the webhook answered HTTP 503"'
  figure_is failing 1
  keeps_the_secret
  hook_answers 200
  await told once BackoffLimitExceeded warning
  await figure_is failing 0

  agent_stop
  hook_stop
  start --set plugins.notify.retry_for=1ms
  make_job twice 'exit 3'
  await figure_is dropped_total 1
  await grep "dropped 1 message" "$LOG"
  grep "cannot reach the webhook" "$LOG"
  keeps_the_secret
}

@test "a webhook that hangs delays neither the agent nor its stop, and the message is kept" {
  hook_answers never
  start --set plugins.notify.timeout=1h
  make_job once 'exit 3'
  await grep POST "$HOOK/heads"
  equals "$(pgrep -af "orlop-notify post $HOOK/" | cut -d' ' -f3-)" "post $HOOK/url"
  small db
  agent_stop
  not grep abandoned "$LOG"
  await grep "hung up" "$HOOK/heads"

  start --set plugins.notify.timeout=100ms
  run -1 orlop notify test
  says "did not answer within 0.1s"
  agent_stop
  hook_answers 200
  start
  await told once BackoffLimitExceeded warning
}

@test "a program gets its arguments and the message, and is ended with its children if it hangs" {
  install /dev/stdin "$HOOK/program" <<'END'
#!/bin/sh
case $(cat "$HOOK/answer") in
  200) printf '[%s]' "$@" >"$HOOK/arguments" && cat >>"$HOOK/messages" ;;
  never) sleep 600 & echo $! >"$HOOK/child" && wait ;;
  *) echo "no mail today" >&2 && exit 7 ;;
esac
END
  start --set plugins.mail.plugin=notify --set "plugins.mail.program=$HOOK/program" \
    --set 'plugins.mail.arguments=--to  $USER;x' --set plugins.mail.timeout=1h
  make_job once 'exit 3'
  await told once BackoffLimitExceeded "warning warning"
  equals "$(<"$HOOK/arguments")" '[--to][$USER;x]'
  hook_answers 500
  run -1 orlop notify test mail
  says "mail: the test was not delivered: $HOOK/program failed with exit code 7: no mail today"
  [[ $output != *webhook* ]]

  hook_answers never
  make_job twice 'exit 3'
  await test -s "$HOOK/child"
  agent_kill
  await not grep -s sleep "/proc/$(<"$HOOK/child")/cmdline"
}

@test "the URL's file is read as people save it, and mistakes are named without it" {
  start
  url=$(<"$HOOK/url")
  printf '\xef\xbb\xbf %s \r\n\r\n' "$url" >"$HOOK/url"
  orlop notify test
  printf '%s\r\n' "$url" | iconv -t UTF-16 >"$HOOK/url"
  orlop notify test
  for wrong in "file://$HOOK/s3cret" "${url#http://}" "$url"$'\n'"$url" ""; do
    echo "$wrong" >"$HOOK/url"
    run -1 orlop notify test
    says "must hold one URL that begins with https:// or http://"
  done
  echo "$url" >"$HOOK/url"
  chmod 640 "$HOOK/url"
  run -1 orlop doctor
  says "only root can read"
  run -1 orlop notify test
  says "only root can read"
  keeps_the_secret

  for setting in "url_file=$url" "url=$url" enabled=true; do
    run ! orlopd -c /dev/null --check-config --set "plugins.notify.$setting"
    says url_file
    [[ $output != *s3cret* ]]
  done
  agent_stop
  agent_start
  not grep -E 'notify|libcurl' <(sed 's|.*/||' "/proc/$AGENT_PID/maps")
}
