#!/usr/bin/env bats
# From a git URL to installed packages and the main job. What is installed goes into overlays that
# only this test's mount namespace has.

load ../e2e/lib/common

setup_file() {
  export CLONE=$BATS_FILE_TMPDIR/clone
  git clone --quiet "file://$(cd "$BATS_TEST_DIRNAME/../.." && pwd)" "$CLONE"
  cmake -S "$CLONE" -B "$CLONE/build" -G Ninja -DCMAKE_INSTALL_PREFIX=/usr -DBUILD_TESTING=OFF \
    -DCMAKE_BUILD_TYPE=MinSizeRel
  cmake --build "$CLONE/build"
  (cd "$CLONE/build" && cpack && cpack -G RPM)
}

# overlaid SCRIPT: runs it where changes to the system land in the sandbox, and no systemd is seen.
overlaid() {
  local folder
  for folder in /usr /etc /var/lib /var/log /var/cache; do
    mkdir -p "$SANDBOX/upper$folder" "$SANDBOX/work$folder"
  done
  # shellcheck disable=SC2016 # for the inner shell
  PATH=/usr/sbin:/usr/bin:/sbin:/bin SANDBOX=$SANDBOX unshare --mount bash -ec '
    for folder in /usr /etc /var/lib /var/log /var/cache; do
      mount -t overlay overlay "$folder" \
        -o "lowerdir=$folder,upperdir=$SANDBOX/upper$folder,workdir=$SANDBOX/work$folder"
    done
    mount -t tmpfs run /run
    mkdir -p /var/lib/orlop "$SANDBOX/state" && mount --bind "$SANDBOX/state" /var/lib/orlop
    unset ORLOP_SOCKET
    source "$0"' "$1"
}

@test "the packages install, serve, upgrade under a writer, and leave the data when purged" {
  overlaid "$BATS_TEST_DIRNAME/life.bash"
}

@test "lintian finds no error but the missing licence" {
  run lintian --display-level '=error' "$CLONE"/build/*.deb
  equals "$(grep '^E: ' <<<"$output" | sort)" "$(printf 'E: %s: no-copyright-file\n' orlop{,-dev,-kubernetes,-notify} | sort)"
  dpkg-deb --contents "$CLONE"/build/orlop-dev_*.deb | grep man1/orlop-plugin.1.gz
}

@test "the RPMs install, keep an edited configuration, and leave the data when erased" {
  overlaid "$BATS_TEST_DIRNAME/rpm.bash"
}

@test "the clone runs in place, and its core builds with no plugin" {
  PATH=$CLONE/build/bin:$PATH
  agent_start
  orlop create data --size 320Mi --mount "$SANDBOX/data"
  orlop grow data 1Gi
  (($(size_mib "$SANDBOX/data") > 900))
  orlop delete pvc data
  nothing_left

  mapfile -t options < <(sed -n 's/^\(ORLOP_PLUGIN_[A-Z]*\):BOOL=ON/-D\1=OFF/p' "$CLONE/build/CMakeCache.txt")
  cmake -B "$CLONE/build" -S "$CLONE" "${options[@]}"
  cmake --build "$CLONE/build"
  DESTDIR=$SANDBOX/tree cmake --install "$CLONE/build"
  equals "$(find "$SANDBOX/tree" \( -name '*.so' -o -name '*.package' \) -printf '%f\n')" liborlop.so
  run -1 "$SANDBOX/tree/usr/bin/orlopd" -c /dev/null --state-dir "$SANDBOX/bare" --socket "$SANDBOX/s"
  says 'no store plugin'
}
