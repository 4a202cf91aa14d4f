# shellcheck shell=bash
# Moves, imports and exports that are interrupted again and again, each time some steps later.

# shellcheck source=tests/crash/lib.bash
source "$(dirname "${BASH_SOURCE[0]}")/lib.bash"
# shellcheck source=tests/e2e/lib/transfer.bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/lib/transfer.bash"

teardown() {
  [[ -z ${SANDBOX:-} ]] || thaw_all
  test_end
}

ask() {
  case $1 in
  move) orlop move data --class "$2" ;;
  import) orlop import copy -f "$SANDBOX/data.tar" --mount "$SANDBOX/copy" ;;
  export) orlop export data -o /dev/null ;;
  esac
}

has_converged() {
  equals "$(ls "$STATE/plugins/transfer")" "" && is_settled data &&
    { is_settled copy || progress_is copy .state Gone; }
}

# note_if_mounted TEXT: as a program would that starts as soon as it can. What it writes must stay.
note_if_mounted() {
  ! (cd "$SANDBOX/data" && echo "$1" >>notes && sync notes) 2>/dev/null || echo "$1" >>"$SANDBOX_ROOT/notes"
}

# verify PHASE STATUS CLASS: there is one whole volume, and what the user was told is true.
verify() {
  data_intact "$SANDBOX/data"
  cmp "$SANDBOX/data/notes" "$SANDBOX_ROOT/notes"
  if [[ $1 == import ]] && { (($2 == 0)) || is_settled copy; }; then
    data_intact "$SANDBOX/copy"
    orlop delete pvc copy >/dev/null
  fi
  [[ $1 != move ]] || (($2 != 0)) || field_is pvc data .spec.storageClassName "$3"
  await only_volumes 1
  equals "$(find "$STATE/plugins" -path '*/.snapshots/*')" ""
}

# sweep move|import|export kill|power STRIDE PARAMETER...: between ext4 and a class with these.
sweep() {
  local step hits=0 status class
  mortal_start
  make_class first fsType=ext4
  make_class second "${@:4}"
  orlop create data --class first --size 32Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  note_if_mounted first
  orlop export data -o "$SANDBOX/data.tar"
  for ((step = 1; ; step += $3, hits++)); do
    class=first status=0
    [[ $(field pvc data .spec.storageClassName) == second ]] || class=second
    crash_at "$step"
    ask "$1" "$class" >/dev/null 2>&1 || status=$?
    crash_at 0
    ! api /healthz >/dev/null 2>&1 || break
    echo "$1: step $step, before $(<"$CRASH_AT.hit"); the command's status was $status"
    if [[ $2 == power ]]; then cut_power; else note_if_mounted "dead $step" && restart_if_dead; fi
    note_if_mounted "started $step"
    await has_converged
    verify "$1" "$status" "$class"
  done
  [[ $2 != power ]] || cut_power
  await has_converged
  equals "$status" 0
  verify "$1" 0 "$class"
  echo "# $hits interruptions, at up to $((step - $3)) steps" >&3
  ((hits >= 5))
}
