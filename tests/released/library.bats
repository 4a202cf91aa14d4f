#!/usr/bin/env bats
# Programs that were linked against the release's liborlop, run on today's.

# shellcheck source=tests/released/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# build_scratchpad PROGRAM [SED-SCRIPT]: the release's example, changed by the script.
build_scratchpad() {
  sed "${2:-}" "$RELEASED_SDK/embedding/scratchpad.c" |
    cc -x c -I "$RELEASED_SDK/include" -o "$1" - -L "$RELEASED/lib" -lorlop
}

# run_on BUILD-FOLDER PROGRAM
run_on() {
  LD_LIBRARY_PATH=$1/lib "./$2" "$STATE" "$SANDBOX/pad"
}

@test "the release's example runs on today's library, and finds the volume that it left" {
  build_scratchpad whole
  build_scratchpad keeping '/api->consumer_release/d; s/succeeds(host, api->volume_destroy.*/1;/'
  run_on "$RELEASED" keeping
  write_data "$SANDBOX/pad" 1
  await release_under "$SANDBOX"

  run_on "$ORLOP_BUILD" keeping
  data_intact "$SANDBOX/pad"
  run_on "$ORLOP_BUILD" whole
  equals "$(find "$STATE" -name 'scratchpad?*')$(mounts_under "$SANDBOX")$(loops_under "$SANDBOX")" ""

  run -0 run_on "$ORLOP_BUILD" whole
  [[ $output == *'scratchpad has 2'??' MiB'*'scratchpad has 5'??' MiB'* ]]
}

@test "the release's orlopd runs on today's library" {
  # It looks for the library in ../lib.
  mkdir bin
  cp "$RELEASED/bin/orlopd" bin
  ln -s "$ORLOP_BUILD/lib" lib
  PATH=$PWD/bin:$PATH
  agent_start
  [[ /proc/$AGENT_PID/exe -ef bin/orlopd ]]
  agent_has_library "$ORLOP_BUILD"
  orlop create data --size 320Mi --mount "$SANDBOX/data"
  orlop delete pvc data
  await nothing_left
}
