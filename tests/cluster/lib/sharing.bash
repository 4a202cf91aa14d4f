# shellcheck shell=bash
# The setup of the tests of shared volumes: "one" leads, "two" follows, and the claim "data" is bound
# to $VOLUME.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/common.bash"
# shellcheck source=tests/lab/sharing.bash
source "$BATS_TEST_DIRNAME/../lab/sharing.bash"

setup_file() {
  sharing_install
}

# bound CLAIM: waits for that, and sets VOLUME.
bound() {
  await is_bound "$1"
  # shellcheck disable=SC2034 # for the tests
  VOLUME=$(volume_of "$1")
}

# make_claim CLAIM CLASS
make_claim() {
  kube_claim "$1" "$2" 320Mi
  bound "$1"
}

# begin [ORLOPD-OPTION...]
begin() {
  start_node one "$@"
  await is_leader one
  start_node two "$@"
  make_claim data array
}

setup() {
  array_is_possible || skip "needs FUSE and nbdfuse"
  test_begin 2G
  array_start
}

teardown() {
  local status=0
  sharing_end || status=1
  [[ ! -e ${LOG:-} ]] || not grep "add this permission" "$LOG" || status=1
  test_end && return "$status"
}
