#!/usr/bin/env bats
# etc/examples/restic-backup, as it is shipped but for its two paths on the host.
# shellcheck disable=SC2016 # the scripts are for other shells

load lib/common
load lib/jobs
load lib/snapshots
load ../lab/postgres

holders=()

# Making a repository takes seconds, so the tests that are not about that share one.
setup_file() {
  ! command -v restic >/dev/null ||
    RESTIC_PASSWORD=secret restic --no-cache --repo "$BATS_FILE_TMPDIR/db" init
}

empty_repository() {
  cp -a "$BATS_FILE_TMPDIR/db" "$RESTIC_REPOSITORY"
}

setup() {
  command -v restic >/dev/null || skip "needs restic"
  test_begin 4G mkfs.xfs -q
  mkdir "$SANDBOX_ROOT/backups"
  export RESTIC_REPOSITORY=$SANDBOX_ROOT/backups/db RESTIC_PASSWORD_FILE=$SANDBOX_ROOT/password
  echo secret >"$RESTIC_PASSWORD_FILE"
  agent_start
  new_db
}

teardown() {
  [[ -z ${SANDBOX:-} ]] || { thaw_all && postgres_stop_all; }
  [[ -z ${holders[*]} ]] || kill -KILL "${holders[@]}" || true
  jobs_end
}

new_db() {
  orlop create db --size 300Mi --mount "$SANDBOX/db"
}

# example FILE: applies it. A failure is not retried, and restic is the one on the test's path.
example() {
  sed -e "s|/mnt/backup/restic|$SANDBOX_ROOT/backups|; s|/etc/restic/password|$RESTIC_PASSWORD_FILE|" \
    -e "s|backoffLimit: 2|backoffLimit: 0|; s|command restic\|restic --no-cache --no-lock|PATH=$PATH &|" \
    "$ORLOP_SOURCE/etc/examples/restic-backup/$1" | orlop apply -f -
}

# back_up: shows the Job's output if it fails.
back_up() {
  orlop run db-backup || not orlop logs db-backup
}

# backups_are 'TIME-OR-"new" TAG, ...'
backups_are() {
  equals "$(restic --no-cache --no-lock snapshots --json | jq -r 'sort_by(.time) | map(
    (if .time < "2021" then .time[:13] else "new" end) + " " + (.tags - [.tags[]
    | select(length == 36)])[0]) | join(", ")')" "$1"
}

locks_are() {
  equals "$(find "$RESTIC_REPOSITORY/locks" -type f -not -name '*-tmp-*' | wc -l)" "$1"
}

# hold_lock: starts a restic that keeps a lock until it is killed.
hold_lock() {
  restic --no-cache backup --stdin <>"$SANDBOX_ROOT/pipe" >/dev/null 2>&1 3>&- &
  holders+=($!)
  await locks_are ${#holders[@]}
}

transactions() {
  postgres_query "$SANDBOX/db" 'select count(*) from pgbench_history'
}

has_more_than() {
  (($(transactions) > $1))
}

@test "PostgreSQL is backed up under load, and is sound on an empty agent after all was lost" {
  postgres_is_there || skip "needs PostgreSQL"
  local committed load
  postgres_create "$SANDBOX/db"
  postgres_client "$SANDBOX/db" pgbench --initialize --quiet
  postgres_client "$SANDBOX/db" pgbench --client 4 --time 900 >/dev/null 2>&1 3>&- &
  load=$!
  # What a first run leaves that is killed while it makes the repository.
  mkdir -p "$RESTIC_REPOSITORY.unfinished" && touch "$RESTIC_REPOSITORY.unfinished/config"
  example cronjob.yaml
  await has_more_than 200
  committed=$(transactions)
  back_up
  kill -0 "$load"
  api /metrics | grep '^orlop_cronjob_last_success_timestamp_seconds{.*"db-backup"'
  postgres_stop_all

  reboot_host
  # The pool lies in the state folder.
  rm -r "$STATE"
  agent_start
  all_gone
  new_db
  example cronjob.yaml
  run ! back_up
  says "The claim is empty"
  example restore/job.yaml
  job_ends db-restore Complete
  postgres_start "$SANDBOX/db"
  postgres_is_sound "$SANDBOX/db"
  at_least "$(transactions)" "$committed"
}

@test "the lock of a killed restic and one from before the boot are cleared, and a live one is not" {
  write_data "$SANDBOX/db" 1
  empty_repository
  mkfifo "$SANDBOX_ROOT/pipe"
  example cronjob.yaml
  hold_lock
  run ! back_up
  says "already locked by PID ${holders[0]}"

  # Its process lives, as if another program had been given that id after a reboot.
  touch -d 2020-01-01 "$RESTIC_REPOSITORY"/locks/*
  hold_lock
  kill -KILL "${holders[1]}"
  wait "${holders[1]}" || unset 'holders[1]'
  back_up
  locks_are 0
}

@test "an incomplete backup fails the Job, displaces none, is not restored, and goes after a success" {
  echo whole >"$SANDBOX/db/note"
  empty_repository
  example cronjob.yaml
  back_up
  # Even root cannot open a path that is longer than PATH_MAX.
  echo partial >"$SANDBOX/db/note"
  mkdir -p "$SANDBOX/db/deep/$(printf '%0200d/' {1..25})"
  run ! back_up
  says "exited with status 3"
  backups_are "new complete, new incomplete"

  example restore/job.yaml
  job_ends db-restore Failed
  logs_are db-restore "The claim is not empty, so nothing is restored into it."
  orlop delete job db-restore
  rm -r "$SANDBOX"/db/*
  example restore/job.yaml
  job_ends db-restore Complete
  equals "$(ls "$SANDBOX/db") $(<"$SANDBOX/db/note")" "note whole"

  back_up
  backups_are "new complete, new complete"
}

@test "retention keeps a day's last complete backup, and frees the space of the others" {
  empty_repository
  make_job earlier 'earlier() { restic --no-cache backup -q --host orlop --time "2020-01-$1" --tag $2 /data; }
    echo a >/data/note; earlier "01 12:00:00" complete
    head -c 8M /dev/urandom >/data/large; earlier "02 10:00:00" complete; rm /data/large
    earlier "02 11:00:00" complete; earlier "02 12:00:00" incomplete' \
    'claim("db"; "/data") | main.env += [env | to_entries[] | {name: .key, value}
      | select(.name | test("^RESTIC_|^PATH$"))]'
  job_ends earlier Complete
  at_least "$(du -sm "$RESTIC_REPOSITORY" | cut -f1)" 8
  example cronjob.yaml
  back_up
  backups_are "2020-01-01T12 complete, 2020-01-02T11 complete, new complete"
  (($(du -sm "$RESTIC_REPOSITORY" | cut -f1) < 4))
}
