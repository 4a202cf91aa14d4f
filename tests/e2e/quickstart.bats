#!/usr/bin/env bats
# etc/quickstart, but for installing and building. Its volume has a limit, so it needs no sandbox.
load lib/common

setup() {
  ((EUID == 0)) || skip "needs root"
  [[ -e /dev/loop-control ]] || skip "needs loop devices"
  PLACE=$BATS_TEST_TMPDIR/q
  mkdir "$PLACE"
  (($(df --block-size=1G --output=avail "$PLACE" | tail -n 1) >= 8)) || skip "needs 8 GiB free"
}

teardown() {
  [[ -z ${DEMO:-} ]] || { kill "$DEMO" && wait "$DEMO"; } || true
}

place_is_clean() {
  equals "$(ls "$PLACE")$(loops_under "$PLACE")" ""
}

@test "the quickstart undoes a mistake, writes 2 GiB into a 512 MiB volume, and leaves nothing" {
  TMPDIR=$PLACE run -0 "$ORLOP_SOURCE/etc/quickstart" --built
  says 'created: 512Mi'
  says $'cat data/thesis\na year of work'
  [[ $output == *'writers are waiting for 3Gi'* || $output == *'needs Linux 6.14'* ]]
  says 'All 2 GiB read back as they were written.'
  place_is_clean
}

@test "the quickstart cleans up when it is interrupted" {
  TMPDIR=$PLACE "$ORLOP_SOURCE/etc/quickstart" --built >"$BATS_TEST_TMPDIR/shown" 2>&1 3>&- &
  DEMO=$!
  await grep WRITTEN "$BATS_TEST_TMPDIR/shown"
  kill "$DEMO"
  not wait "$DEMO"
  DEMO=
  place_is_clean
}
