# shellcheck shell=bash
# A scratch filesystem of bounded size and an agent on it, for tests and benchmarks. Source this in
# a private mount namespace. sandbox_end undoes all that was made below $SANDBOX.

ORLOP_SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
: "${ORLOP_BUILD:=$ORLOP_SOURCE/build}"
export ORLOP_SOURCE ORLOP_BUILD
PATH=$ORLOP_BUILD/bin:$ORLOP_BUILD/tests/bin:$PATH:/usr/sbin:/sbin

# await COMMAND...: waits until the command succeeds, for at most $AWAIT_SECONDS.
await() {
  local deadline=$((SECONDS + ${AWAIT_SECONDS:-60}))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS >= deadline)); then
      echo "gave up waiting for: $*" >&2
      "$@" >&2 && return
      return 1
    fi
    sleep 0.02
  done
}

# not COMMAND...: as "!", which bats and "set -e" would not treat as a failure.
not() {
  ! "$@"
}

# small_disk FOLDER SIZE [MKFS...]: mounts a new filesystem, ext4 by default. Its image is sparse.
small_disk() {
  local folder=$1 size=$2 image
  shift 2
  (($#)) || set -- mkfs.ext4 -q -b 4096 -T largefile -N 65536 -m 0 -J size=16 \
    -E nodiscard,lazy_itable_init=1,lazy_journal_init=1
  image=$(mktemp "$SANDBOX_ROOT/disk.XXXXXX")
  truncate -s "$size" "$image"
  "$@" "$image" >/dev/null
  mkdir -p "$folder"
  mount -o loop "$image" "$folder"
}

# sandbox_begin [SIZE [MKFS...]]: sets SANDBOX, STATE (the agent's folder), LOG and ORLOP_SOCKET.
sandbox_begin() {
  SANDBOX_ROOT=$(mktemp -d "${TMPDIR:-/tmp}/orlop.XXXXXX")
  chmod 755 "$SANDBOX_ROOT"
  SANDBOX=$SANDBOX_ROOT/fs
  STATE=$SANDBOX/state
  LOG=$SANDBOX_ROOT/orlopd.log
  AGENT_PID=
  export ORLOP_SOCKET=$SANDBOX_ROOT/orlop.sock
  # A sanitizer's report from any process fails the test in sandbox_end.
  export ASAN_OPTIONS=log_path=$SANDBOX_ROOT/sanitizer UBSAN_OPTIONS=log_path=$SANDBOX_ROOT/sanitizer
  export TSAN_OPTIONS=log_path=$SANDBOX_ROOT/sanitizer:suppressions=$ORLOP_SOURCE/tests/lab/tsan.supp
  small_disk "$SANDBOX" "${1:-8G}" "${@:2}"
}

# api PATH [CURL-OPTION...]
api() {
  curl -sS --fail-with-body --max-time 60 --unix-socket "$ORLOP_SOCKET" "http://orlop$1" "${@:2}"
}

agent_is_up() {
  api /readyz || not kill -0 "$AGENT_PID"
}

# agent_launch [ORLOPD-OPTION...]: starts it, with no configuration file, and does not wait.
agent_launch() {
  orlopd -c /dev/null --state-dir "$STATE" --socket "$ORLOP_SOCKET" "$@" >>"$LOG" 2>&1 3>&- &
  AGENT_PID=$!
}

# agent_start [ORLOPD-OPTION...]: returns once it is ready.
agent_start() {
  agent_launch "$@"
  await agent_is_up && api /readyz >/dev/null
}

# agent_stop: fails unless it exits cleanly.
agent_stop() {
  local pid=$AGENT_PID
  AGENT_PID=
  kill -TERM "$pid" && wait "$pid"
}

agent_kill() {
  kill -KILL "$AGENT_PID" 2>/dev/null || true
  wait "$AGENT_PID" 2>/dev/null || true
  AGENT_PID=
}

# The agent's time on a CPU, with that of threads that have ended. It moves in steps of 10.
agent_cpu_ms() {
  awk -v hertz="$(getconf CLK_TCK)" '{printf "%d\n", ($14 + $15) * 1000 / hertz}' "/proc/$AGENT_PID/stat"
}

# mounts_under FOLDER: the latest first.
mounts_under() {
  findmnt --json --list --output TARGET |
    jq -r --arg in "$1/" '[.filesystems[].target | select(startswith($in))] | reverse[]'
}

# loops_under FOLDER: the loop devices whose files lie there.
loops_under() {
  grep -lF "$1/" /sys/block/loop*/loop/backing_file 2>/dev/null |
    sed 's|/sys/block/\([^/]*\)/.*|/dev/\1|' || true
}

# release_under FOLDER: unmounts and detaches what lies there, as a reboot would. Fails while some
# of it is left.
release_under() {
  local target device
  while read -r target; do
    # The devices go first: once their filesystem is unmounted they no longer show where they lie.
    for device in $(loops_under "$target"); do
      losetup --detach "$device" && loop-remove "$device"
    done 2>/dev/null
    umount "$target" 2>/dev/null
  done < <(mounts_under "$1")
  for device in $(loops_under "$1"); do
    losetup --detach "$device" && loop-remove "$device"
  done 2>/dev/null
  [[ -z $(mounts_under "$1") && -z $(loops_under "$1") ]]
}

sandbox_end() {
  [[ -n ${SANDBOX_ROOT:-} ]] || return 0
  local status=0 report
  if [[ -n $AGENT_PID ]] && ! agent_stop; then
    echo "orlopd did not exit cleanly" >&2
    status=1
  fi
  for report in "$SANDBOX_ROOT"/sanitizer.*; do
    [[ ! -e $report ]] || { cat "$report" >&2 && status=1; }
  done
  await release_under "$SANDBOX_ROOT" || return
  rm -rf --one-file-system "$SANDBOX_ROOT"
  SANDBOX_ROOT=
  return "$status"
}
