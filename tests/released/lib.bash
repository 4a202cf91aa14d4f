# shellcheck shell=bash
# The last release beside today's build. `orlop` and `orlopd` are today's until use_released.

# shellcheck source=tests/e2e/lib/backends.bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/lib/backends.bash"
# shellcheck source=tests/e2e/lib/jobs.bash
source "$ORLOP_SOURCE/tests/e2e/lib/jobs.bash"

# Sets RELEASED to the release's build folder, and RELEASED_SDK to its sdk folder.
setup() {
  local status=0
  test_begin 8G
  RELEASED=$("$ORLOP_SOURCE/tests/lab/release") || status=$?
  ((status != 77)) || skip "the released commit is not in this repository"
  ((status == 0))
  # shellcheck disable=SC2034 # the tests read it
  RELEASED_SDK=$RELEASED/../source/sdk
  cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
  jobs_end
}

use_released() {
  PATH=$RELEASED/bin:$PATH
}

use_today() {
  PATH=${PATH#"$RELEASED/bin:"}
}

# agent_has_library BUILD-FOLDER: the running agent uses that build's liborlop.
agent_has_library() {
  grep -qF " $(realpath "$1/lib/liborlop.so")" "/proc/$AGENT_PID/maps"
}

# start_released [ORLOPD-OPTION...]; start_today [ORLOPD-OPTION...]: the agent and the command.
start_released() {
  use_released
  agent_start "$@" && agent_has_library "$RELEASED"
}

start_today() {
  use_today
  agent_start "$@" && agent_has_library "$ORLOP_BUILD"
}

# is_ready CLAIM
is_ready() {
  equals "$(api "/orlop/v1/progress?namespace=default&claim=$1" | jq -r .state)" Ready
}

# has_its_data CLAIM: waits until it is mounted at $SANDBOX/CLAIM, and checks what write_data left.
has_its_data() {
  await is_ready "$1" && mountpoint -q "$SANDBOX/$1" && data_intact "$SANDBOX/$1"
}

none_exist() {
  equals "$(orlop get "$1" -A -o json | jq -c '[.items[].metadata.name]')" '[]'
}
