#!/usr/bin/env bats
# Where the installed programs and units look. The system's own folders are hidden from them.

load ../e2e/lib/common

# apart COMMAND...: runs it where /var/lib and /run are folders of the sandbox.
apart() {
  mkdir -p "$SANDBOX"/system/{var/lib,run}
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount bash -ec 'mount --bind "$0/var/lib" /var/lib; mount --bind "$0/run" /run
    exec env -u ORLOP_SOCKET "$@"' "$SANDBOX/system" "$@"
}

# serves BIN-FOLDER [ORLOPD-OPTION...]: the agent starts, and the command finds it unaided.
serves() {
  # shellcheck disable=SC2016 # for the inner shell
  apart bash -c 'source "$ORLOP_SOURCE/tests/lab/sandbox.bash"
    "$0/orlopd" "$@" 3>&- & agent=$!
    await "$0/orlop" get sc; status=$?
    echo "listens at $(find /run "${0%/bin}/var" -type s 2>/dev/null)"
    kill $agent; wait $agent && exit $status' "$@"
}

# paths_for PREFIX: what an installation there would record, on one line.
paths_for() {
  rm -rf "$SANDBOX/tree"
  DESTDIR=$SANDBOX/tree cmake --install "$ORLOP_BUILD" --prefix "$1" >/dev/null
  find "$SANDBOX/tree" -name paths -exec paste -sd ' ' {} +
}

@test "the usual prefixes and the build tree keep the released folders" {
  local rest="state=/var/lib/orlop socket=/run/orlop/orlop.sock"
  equals "$(paths_for /usr/local)" "config=/usr/local/etc/orlop/orlop.conf $rest"
  equals "$(paths_for /usr)" "config=/etc/orlop/orlop.conf $rest"
  [[ -e $SANDBOX/tree/etc/orlop/orlop.conf ]]
  grep -x ExecStart=/usr/bin/orlopd "$SANDBOX/tree/usr/lib/systemd/system/orlopd.service"

  run -0 serves "$ORLOP_BUILD/bin" -c /dev/null
  says "listens at /run/orlop/orlop.sock"
  [[ -d $SANDBOX/system/var/lib/orlop/plugins ]]
}

@test "a prefix given at installation moves the configuration, the state, the socket and the unit" {
  local prefix=$SANDBOX/p
  apart cmake --install "$ORLOP_BUILD" --prefix "$prefix" >/dev/null
  grep -x "ExecStart=$prefix/bin/orlopd" "$prefix/lib/systemd/system/orlopd.service"
  grep -x "RequiresMountsFor=$prefix/var/lib/orlop" "$prefix/lib/systemd/system/orlopd.service"
  run -0 serves "$prefix/bin"
  says "listens at $prefix/var/run/orlop/orlop.sock"
  [[ -d $prefix/var/lib/orlop/plugins ]]
  equals "$(find "$SANDBOX/system" -name orlop)" ""

  echo 'workers = 0;' >>"$prefix/etc/orlop/orlop.conf"
  apart cmake --install "$ORLOP_BUILD" --prefix "$prefix" >/dev/null
  run -1 "$prefix/bin/orlopd" --check-config
  says "$prefix/etc/orlop/orlop.conf"

  sed -i /^state=/d "$(find "$prefix" -name paths)"
  run -1 "$prefix/bin/orlopd" -c /dev/null --check-config
  says 'cannot read the file "paths"'
}

@test "under any prefix, an upgrade keeps the state where the first release put it" {
  mkdir -p "$SANDBOX/system/var/lib/orlop"
  run -0 apart cmake --install "$ORLOP_BUILD" --prefix "$SANDBOX/p"
  says "Using /var/lib/orlop"
  run -0 serves "$SANDBOX/p/bin"
  says "listens at /run/orlop/orlop.sock"
  [[ -d $SANDBOX/system/var/lib/orlop/plugins && ! -e $SANDBOX/p/var ]]
}

@test "the state, run and unit folders can be set" {
  local build=$SANDBOX/build
  cmake -S "$ORLOP_SOURCE" -B "$build" -G Ninja -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX=/opt/acme \
    -DORLOP_STATE_DIR=/srv/state/ -DORLOP_RUN_DIR=run -DORLOP_UNIT_DIR=/etc/units >/dev/null
  # Only the part of the installation that names folders, which needs no compiler.
  ninja -C "$build" manual_pages
  DESTDIR=$SANDBOX/tree cmake -DCMAKE_INSTALL_PREFIX=/opt/acme -P "$build/etc/install-paths.cmake"
  equals "$(find "$SANDBOX/tree" -name paths -exec paste -sd ' ' {} +)" \
    "config=/etc/opt/acme/orlop/orlop.conf state=/srv/state socket=/opt/acme/run/orlop.sock"
  grep -x RequiresMountsFor=/srv/state "$SANDBOX/tree/etc/units/orlopd.service"
  grep -F /srv/state "$SANDBOX/tree/opt/acme/share/man/man8/orlopd.8"
  grep -F 'ORLOP_STATE_DIR=\\\"/srv/state\\\"' "$build/compile_commands.json"
}
