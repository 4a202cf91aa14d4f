# shellcheck shell=bash
# A volume's life in steps that can be repeated after a crash, and what must hold after each.

# shellcheck source=tests/e2e/lib/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/lib/common.bash"
# shellcheck source=tests/e2e/lib/faults.bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/lib/faults.bash"

# shellcheck disable=SC2034 # for the tests
phases=(create mount grow unmount regrow remount delete)

# ask PHASE CLAIM CLASS MIB: the user's command. It waits, and may be given again.
ask() {
  case $1 in
  create) orlop create "$2" --class "$3" --size "$4Mi" || is_settled "$2" ;;
  mount | remount) orlop mount "$2" "$SANDBOX/$2" ;;
  grow) orlop grow "$2" "$(($4 * 2))Mi" ;;
  regrow) orlop grow "$2" "$(($4 * 3))Mi" ;;
  unmount) orlop unmount "$2" ;;
  delete) orlop delete pvc "$2" || progress_is "$2" .state Gone ;;
  esac
}

is_settled() {
  [[ $(api "/orlop/v1/progress?claim=$1") =~ ^\{\"state\":\"(Ready|Resting)\" ]]
}

has_converged() {
  is_settled data || { progress_is data .state Gone && all_gone; }
}

# verify PHASE CLAIM MIB: what must be true once the phase has been asked for and is done.
verify() {
  local at=$SANDBOX/$2
  case $1 in
  mount)
    mountpoint -q "$at" && write_data "$at" 1
    ;;
  grow | remount)
    data_intact "$at" || return
    local wanted=$(($3 * 2))
    [[ $1 == grow ]] || wanted=$(($3 * 3))
    # Overheads aside, it is larger than the size before could make it.
    [[ $(findmnt -no FSTYPE "$at") == ext4 && $1 == grow ]] || (($(size_mib "$at") > wanted - $3))
    ;;
  unmount | delete)
    [[ ! -e $at ]]
    ;;
  esac
}

# restart_if_dead: succeeds only if the agent had died.
restart_if_dead() {
  ! api /healthz >/dev/null 2>&1 || return
  agent_kill
  faulty_start || exit
}

# mortal_start: starts an agent that crash_at can kill.
mortal_start() {
  export CRASH_AT=$SANDBOX_ROOT/steps
  # shellcheck disable=SC2317 # agent_launch calls it
  orlopd() {
    LD_PRELOAD=$ORLOP_BUILD/tests/bin/crash-at.so exec orlopd "$@"
  }
  faulty_start
}

# crash_at STEPS: the agent dies after so many more. After 0, it is either dead or safe.
crash_at() {
  flock "$CRASH_AT" truncate -s "$1" "$CRASH_AT"
}

# Stops the sandbox's filesystem without writing its journal or its cache, and boots from the rest.
cut_power() {
  local disk
  disk=$(losetup --noheadings --output BACK-FILE "$(findmnt --noheadings --output SOURCE "$SANDBOX")")
  xfs_io -x -c shutdown "$SANDBOX"
  reboot_host
  await release_under "$SANDBOX_ROOT"
  mount -o loop "$disk" "$SANDBOX"
  faulty_start
}
