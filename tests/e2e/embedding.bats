#!/usr/bin/env bats
# An embedder's way with the static library, with only the installed files.

load lib/common
load lib/sdk

setup_file() {
  sdk_install "$BATS_FILE_TMPDIR/root"
}

setup() {
  test_begin 2G
  cd "$BATS_TEST_TMPDIR" || return
  ARCHIVE=$(find "$PREFIX" -name liborlop.a)
  cp "$(find "$PREFIX" -name stepwise.c)" .
  # The program has functions of its own with the names of many of the library's private ones.
  nm --defined-only "$ARCHIVE" | awk '$2 == "t" && $3 ~ /^(text|node)_[a-z_]+$/ { print "void " $3 "(void) {}" }' |
    sort -u >namesakes.c
  grep -q text_format namesakes.c
}

# uses_a_volume PROGRAM
uses_a_volume() {
  equals "$(readelf --dynamic "$1" | grep -c liborlop)" 0
  run -0 "$1" "$STATE" "$SANDBOX/data" "$(pkg-config --variable plugindir orlop-static)"
  [[ $output == 'stepwise has 2'??' MiB'$'\n''stepwise has 5'??' MiB' ]]
  equals "$(find "$STATE" -name 'stepwise?*')$(mounts_under "$SANDBOX")$(loops_under "$SANDBOX")" ""
}

@test "the static library defines what the shared one exports, and no more" {
  equals "$(nm --extern-only --defined-only "$ARCHIVE" | awk 'NF == 3 { print $3 }' | sort)" \
    "$(nm --dynamic --defined-only "$ORLOP_BUILD/lib/liborlop.so" |
      awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort)"
}

@test "a program links with the static library through pkg-config, and uses a volume" {
  # shellcheck disable=SC2046 # several words
  cc -o stepwise stepwise.c namesakes.c $(pkg-config --cflags --libs orlop-static)
  uses_a_volume ./stepwise

  run -1 ./stepwise "$STATE" relative/path "$(pkg-config --variable plugindir orlop)"
  says "stepwise: invalid request: "
  run -1 ./stepwise "$STATE" "$SANDBOX/data"
  says plugin_dirs
}

@test "a program links with the static library through CMake, and uses a volume" {
  printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(stepwise C)' \
    'find_package(Orlop REQUIRED)' 'add_executable(stepwise stepwise.c namesakes.c)' \
    'target_link_libraries(stepwise Orlop::static)' >CMakeLists.txt
  sdk_build .
  uses_a_volume build/stepwise
}
