#!/usr/bin/env bats
# Nobody is held past the deadline, whatever becomes of the agent, the gate or the growth. With a
# deadline of an hour, a writer that ends was let go by something else.
# shellcheck disable=SC2030,SC2031 # each test has its own processes

load lib/common
load lib/hold

setup() {
  kernel_holds || skip "needs Linux 6.14"
  test_begin 4G
}

teardown() {
  [[ -z ${ORLOP_FAULTS:-} ]] || mend
  [[ -z ${AGENT_PID:-} ]] || kill -CONT "$AGENT_PID"
  [[ -z ${flood:-} ]] || { kill "$flood" && wait "$flood"; } || true
  test_end
}

# begin DEADLINE
begin() {
  faulty_start --set "plugins.autogrow.hold_deadline=$1"
  make_held data xfs 100Gi
  write_data "$SANDBOX/data"
}

gate_of() {
  pgrep -f "orlop-gate $STATE/volumes/$(field pvc "$1" .spec.volumeName)/"
}

# Starts an allocation that waits for a growth which hangs, and sets `writer`.
hold_a_writer() {
  fault expand.before hang
  timeout 60 fallocate -l 1G "$SANDBOX/data/file" 3>&- &
  writer=$!
  await called expand 1
  kill -0 "$writer"
}

# It has failed for lack of space, and was not timed out.
writer_was_let_go() {
  local status=0
  wait "$writer" || status=$?
  equals "$status" 1
}

@test "while a growth hangs, reads and writes that fit go on, and so do other volumes" {
  begin 1h
  make_held other xfs 100Gi
  hold_a_writer
  fault expand.before hang "$(field pvc data .spec.volumeName)"
  data_intact "$SANDBOX/data"
  echo small >"$SANDBOX/data/small"
  fallocate -l 1G "$SANDBOX/other/file"
  mend
  wait "$writer"
}

@test "a held writer can be killed, and then keeps no mount busy" {
  begin 1h
  hold_a_writer
  not is_free
  kill "$writer"
  not wait "$writer"
  await is_free
}

is_free() {
  equals "$(find "/proc/$(gate_of data)/fd" -lname "$SANDBOX/*")" ""
}

@test "a hung growth holds writers once, until the deadline" {
  begin 3s
  fault expand.before hang
  run -3 timeout 60 fill bytes "$SANDBOX/data/file" 1Gi
  await has_event HoldTimedOut
  equals "$(claim_metric hold_timeouts_total data)" 1
  mend
  rm "$SANDBOX/data/file"
  await claim_is_settled data
  looked_again
  fallocate -l 1G "$SANDBOX/data/file"
}

@test "a flood of empty files is held, once, during a resize that began with room to spare" {
  begin 3s
  fault resize.before hang
  orlop grow data 1Gi --no-wait
  await called resize 1
  run -123 empty_files "$SANDBOX/data" 155000
  await has_event HoldTimedOut
  equals "$(claim_metric hold_timeouts_total data)" 1
}

@test "a growth that fails is tried again while the writer waits" {
  begin 1h
  fault expand.before transient
  timeout 60 fallocate -l 1G "$SANDBOX/data/file" 3>&- &
  writer=$!
  await called expand 2
  mend
  wait "$writer"
}

@test "a stopped agent holds writers only until the deadline" {
  begin 3s
  kill -STOP "$AGENT_PID"
  run -3 timeout 60 fill bytes "$SANDBOX/data/file" 1Gi
  data_intact "$SANDBOX/data"
}

@test "a killed agent lets writers go at once, and the next one holds files that stayed open" {
  begin 1h
  exec {kept}>"$SANDBOX/data/kept"
  hold_a_writer
  agent_kill
  writer_was_let_go
  mend
  faulty_start
  await equals_metric holding 1
  dd if=/dev/zero bs=1800M count=1 >&"$kept"
  exec {kept}>&-
}

equals_metric() {
  equals "$(claim_metric "$1" data)" "$2"
}

@test "an agent that is told to stop lets writers go" {
  begin 1h
  hold_a_writer
  kill -TERM "$AGENT_PID"
  writer_was_let_go
  mend
  wait "$AGENT_PID"
  AGENT_PID=
}

@test "a stopped gate is ended within the deadline, and started again" {
  begin 6s
  kill -STOP "$(gate_of data)"
  timeout 60 cat "$SANDBOX/data/data" >/dev/null
  await has_event HoldingUnavailable 'did not answer'
  await equals_metric holding 1
  fallocate -l 1G "$SANDBOX/data/file"
}

@test "a flood of events on one volume, and its stopped gate, hold up no other" {
  begin 1h
  make_held other xfs 100Gi
  # shellcheck disable=SC2016 # for the inner shell
  timeout 120 bash -c 'while echo x >"$0/$((i++ % 5000))"; do :; done' "$SANDBOX/other" 3>&- &
  flood=$!
  fill bytes "$SANDBOX/data/file" 400Mi
  gate=$(gate_of other)
  kill -STOP "$gate"
  run fallocate -l 1G "$SANDBOX/data/more"
  kill -CONT "$gate"
  equals "$status" 0
}
