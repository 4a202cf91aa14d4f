#!/usr/bin/env bats
# PostgreSQL under pgbench is snapshotted. To the database, a snapshot is a crash.
# shellcheck disable=SC2030,SC2031 # each test has its own load

# shellcheck source=tests/e2e/lib/snapshots.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/snapshots.bash"
# shellcheck source=tests/lab/postgres.bash
source "$BATS_TEST_DIRNAME/../lab/postgres.bash"

teardown() {
  [[ -z ${SANDBOX:-} ]] || { thaw_all && postgres_stop_all; }
  [[ -z ${load:-} ]] || wait "$load" || true
  test_end
}

# transactions FOLDER
transactions() {
  postgres_query "$1" 'select count(*) from pgbench_history'
}

has_more_than() {
  (($(transactions "$SANDBOX/db") > $1))
}

# survives POOL-FILESYSTEM VOLUME-FILESYSTEM COUNT
survives() {
  local committed=() number
  postgres_is_there || skip "needs PostgreSQL"
  pool_on "$1" 6G
  agent_start "$POOL_OPTION"
  make_class tried "fsType=$2" thin=true
  orlop create db --class tried --size 512Mi --mount "$SANDBOX/db"
  postgres_create "$SANDBOX/db"
  postgres_client "$SANDBOX/db" pgbench --initialize --scale 2 --quiet
  postgres_client "$SANDBOX/db" pgbench --client 4 --time 900 >"$SANDBOX_ROOT/load" 2>&1 3>&- &
  load=$!
  for ((number = 1; number <= $3; number++)); do
    await has_more_than $((${committed[number - 1]:-0} + 100))
    committed[number]=$(transactions "$SANDBOX/db")
    orlop snapshot db "s$number"
  done
  kill -0 "$load"
  postgres_stop_all

  for ((number = 1; number <= $3; number++)); do
    orlop create clone --from-snapshot "s$number" --mount "$SANDBOX/clone"
    postgres_start "$SANDBOX/clone"
    postgres_is_sound "$SANDBOX/clone"
    at_least "$(transactions "$SANDBOX/clone")" "${committed[number]}"
    postgres_stop_all
    orlop delete pvc clone
  done

  orlop revert db s1 --discard
  postgres_start "$SANDBOX/db"
  postgres_is_sound "$SANDBOX/db"
  not has_more_than "${committed[2]}"
}

@test "each of 20 snapshots starts, is sound, and has all that was committed before it" {
  survives xfs xfs 20
}

@test "so do those that are copies" {
  survives ext4 ext4 3
}
