# shellcheck shell=bash
# Series of times, for the benchmarks. Load it after tests/lab/sandbox.bash.

# timed SERIES COMMAND...: adds its microseconds to the series.
timed() {
  local begun=${EPOCHREALTIME/./}
  "${@:2}" >/dev/null
  echo $((${EPOCHREALTIME/./} - begun)) >>"$SANDBOX_ROOT/$1"
}

median_ms() {
  sort -n "$SANDBOX_ROOT/$1" | awk '{all[NR] = $1} END {printf "%.1f", all[int((NR + 1) / 2)] / 1000}'
}

best_ms() {
  sort -n "$SANDBOX_ROOT/$1" | awk 'NR == 1 {printf "%.1f", $1 / 1000}'
}

# compare TITLE SERIES BASELINE
compare() {
  awk -v title="$1" -v own="$(median_ms "$2")" -v base="$(median_ms "$3")" \
    'BEGIN {printf "%s: %s ms against %s ms, %.2f times\n", title, own, base, own / base}'
}

resident() {
  awk '/VmRSS/ {printf "%.1f MiB", $2 / 1024}' "/proc/$AGENT_PID/status"
}
