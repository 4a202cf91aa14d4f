#!/usr/bin/env bats
# A newcomer's machine: a minimal Debian 13 with nothing but a copy of the sources. The tests build
# on one another. DISTRO_TESTS holds the arguments for tests/run there; empty, it runs them all.

load ../e2e/lib/common

# These lean the most on the distribution's tools and libraries.
SLICE="e2e/abi e2e/block e2e/csi e2e/daemon e2e/filesystems e2e/main"

setup_file() {
  export ROOT=$BATS_FILE_TMPDIR/root UNAVAILABLE=
  local base status=0
  base=$("$ORLOP_SOURCE/tests/lab/bootstrap" trixie 2>&1) || status=$?
  ((status != 77)) || { UNAVAILABLE=${base#skipped: } && return; }
  ((status == 0)) || { echo "$base" >&2 && return 1; }
  cp -a "${base##*$'\n'}" "$ROOT"
  mkdir "$ROOT/src"
  tar -C "$ORLOP_SOURCE" -c --anchored --exclude './build*' --exclude ./.git . | tar -xC "$ROOT/src"
}

setup() {
  [[ -z $UNAVAILABLE ]] || skip "$UNAVAILABLE"
  [[ -e /dev/loop-control ]] || skip "needs loop devices"
}

teardown() {
  :
}

inside() {
  "$ORLOP_SOURCE/tests/lab/enter" "$ROOT" env -C /src "$@"
}

add_packages() {
  inside etc/install-deps build
  inside DEBIAN_FRONTEND=noninteractive apt-get -qq install --yes --no-install-recommends "$@" >/dev/null
}

@test "on Debian 13, the quickstart installs, builds without a warning, and grows a volume" {
  run -0 inside CFLAGS=-Werror etc/quickstart
  says 'All 2 GiB read back as they were written.'
}

@test "on Debian 13, tests/run installs what it needs, and passes" {
  local names
  read -ra names <<<"${DISTRO_TESTS-$SLICE}"
  inside tests/run "${names[@]}"
}

@test "on Debian 13, clang builds it without a warning" {
  add_packages clang
  inside tests/distro/build clang /tmp/clang
}

@test "on Debian 13, it compiles and links against musl without a warning" {
  add_packages musl-tools
  inside tests/distro/build musl /tmp/musl
  run -0 inside readelf --program-headers /tmp/musl/bin/orlopd
  says ld-musl
}

@test "on Debian 13, it cross-compiles for arm64 without a warning" {
  add_packages gcc-aarch64-linux-gnu
  inside tests/distro/build arm64 /tmp/arm64
  run -0 inside readelf --file-header /tmp/arm64/lib/orlop/optional/csi.so
  says AArch64
}
