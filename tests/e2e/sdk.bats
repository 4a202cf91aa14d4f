#!/usr/bin/env bats
# A vendor's way, with only the installed files: templates, tutorial and examples.

load lib/backends
load lib/sdk
load ../lab/array

setup_file() {
  sdk_install "$BATS_FILE_TMPDIR/root"
  export EXAMPLES=$BATS_FILE_TMPDIR/examples
  cp -r "$(dirname "$(find "$BATS_FILE_TMPDIR/root" -path '*/array/array.c')")/.." "$EXAMPLES"
  sdk_build "$EXAMPLES"
  cmake --install "$EXAMPLES/build"
}

setup() {
  test_begin 4G
  sdk_use
  cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
  array_end && test_end
}

# goes_back CLAIM: for one at $SANDBOX/CLAIM, with data. It is left as it was.
goes_back() {
  orlop snapshot "$1" first
  rm "$SANDBOX/$1/data"
  orlop create copy --from-snapshot first --mount "$SANDBOX/copy"
  data_intact "$SANDBOX/copy"
  orlop revert "$1" first
  data_intact "$SANDBOX/$1"
  orlop unmount copy
  orlop delete pvc copy
  orlop get snapshots -o json | jq -r '.items[].metadata.name' | xargs orlop delete snapshot
}

@test "each link of the installed manual leads to an installed file" {
  local page link links=0
  while IFS=: read -r page link; do
    [[ $link == *://* || -e ${page%/*}/$link ]] || not echo "$page links to $link"
    links=$((links + 1))
  done < <(grep -roP --include '*.md' '\]\(\K[^)#]+' "$PREFIX/share/doc")
  ((links > 100))
}

@test "the tutorial leads from an empty folder to a volume that grows on a host" {
  eval "$(tutorial_step new)"
  diff -r deploy/sharing "$ORLOP_SOURCE/etc/kubernetes/components/sharing"
  run -0 eval "$(tutorial_step check)"
  says "30 passed, 0 failed"
  eval "$(tutorial_step install)"
  agent_start
  eval "$(tutorial_step host | sed "s|/srv/|$SANDBOX/|")"
  write_data "$SANDBOX/data"
  goes_back data
  eval "$(tutorial_step grow | sed "s|/srv/|$SANDBOX/|")"
  (($(size_mib "$SANDBOX/data") > 900))
  test -f "$STATE"/plugins/acme/pvc-*.img
  data_intact "$SANDBOX/data"
  eval "$(tutorial_step delete)"
  await nothing_left
}

@test "the other templates build and pass their checks as they stand, and serve in an agent" {
  local kind
  for kind in filesystem stats schedule service; do
    orlop plugin new "$kind" "my-$kind"
  done
  sdk_build my-schedule
  run -0 ctest --test-dir my-schedule/build --verbose
  says "9 passed, 0 failed"
  mkdir plugins
  cp my-schedule/build/my-schedule.so plugins
  for kind in filesystem stats service; do
    sdk_compile "my-$kind/plugin.c" "plugins/my-$kind.so"
    orlop plugin check "plugins/my-$kind.so"
  done

  agent_start --set "plugin_dirs=$PWD/plugins:$(pkg-config --variable plugindir orlop)" \
    --set plugins.xfs.enabled=false --set plugins.cgroup.enabled=false
  make_class mine type=loop fsType=xfs
  orlop create data --class mine --size 300Mi --mount "$SANDBOX/data"
  orlop grow data 600Mi
  (($(size_mib "$SANDBOX/data") > 500))
  equals "$(api /my-service/v1/volumes | jq .bytes)" $((600 << 20))
  api /metrics | grep -F 'example_provisioned_bytes{service="my-service"}'
  orlop stats | jq -e '.node.rlimit.curproc > 0'
}

@test "plugin new refuses what would not work, and overwrites nothing" {
  run -2 orlop plugin new store mine
  says "use volume, filesystem, stats, schedule or service"
  local name
  for name in Mine my_plugin ../mine mine- 1st ""; do
    run -2 orlop plugin new volume "$name"
    says "will not do as a name"
  done
  run -1 orlop plugin new volume loop
  says "installed already"
  mkdir mine && echo precious >mine/plugin.c
  run -1 orlop plugin new volume mine
  says "not empty"
  equals "$(cat mine/*)" precious
}

@test "a program links with liborlop through CMake and through pkg-config" {
  printf '#include <orlop/agent.h>\nint main(void) { return !orlop_version(); }\n' >main.c
  printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(main C)' \
    'find_package(Orlop REQUIRED)' 'add_executable(main main.c)' \
    'target_link_libraries(main Orlop::orlop)' >CMakeLists.txt
  sdk_build .
  # shellcheck disable=SC2046 # several words
  cc main.c $(pkg-config --cflags --libs orlop)
}

@test "the shortest example and the C++ one pass the kit, and serve in an agent" {
  (($(wc -l <"$EXAMPLES/folders/folders.c") < 100))
  orlop plugin check "$EXAMPLES/build/folders.so"
  orlop plugin check "$EXAMPLES/build/spread.so" --expression spread:600
  equals "$(nm -D --defined-only -j "$EXAMPLES/build/spread.so")" orlop_plugin_entry

  run -0 orlop schedule spread:60 --zone Asia/Kolkata --after 2030-01-01T00:00:00Z --count 1
  says "+05:30"
  run -1 orlop schedule spread:0
  says "needs 1 to 65535 minutes"

  agent_start
  make_class folders type=folders
  orlop create data --class folders --size 10Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  orlop grow data 20Mi
  data_intact "$STATE"/plugins/folders/pvc-*
  # It has no snapshots, and so gives no copy at all.
  run -1 orlop snapshot data first
  says "snapshots"
  run -1 orlop create copy --from-claim data --timeout 5s
  says "snapshots"
  equals "$(find "$STATE/plugins/folders" -mindepth 1 -maxdepth 1 | wc -l)" 1
  orlop delete pvc copy
  orlop unmount data
  orlop delete pvc data
  await nothing_left
}

@test "the array example builds as a vendor builds it, and passes the kit" {
  array_is_possible || skip "needs FUSE and nbdfuse"
  array_start
  run -0 orlop plugin check "$EXAMPLES/build/optional/array.so" --raw --set "url=$ARRAY_URL" \
    --set "token=$ARRAY_TOKEN"
  says "ok    volume: no write of a fenced node lands"
  says "44 passed, 0 failed, 2 skipped"
  equals "$(find "$ARRAY/disks" "$ARRAY/snapshots" -mindepth 1)" ""
  array_is_detached
}

# boasts REACH-STATEMENTS CHECK EXPLANATION: the example `folders`, with a `reach` added.
boasts() {
  sed "/^static const struct orlop_volume_ops/i\\
static void reach(void *i, struct orlop_reach *r) { static int calls; $1; }\\
static orlop_status adopt(void *i, struct orlop_call *c, const struct orlop_volume_adopt *a,\\
  struct orlop_volume_result *r) { return ORLOP_OK; }
    s/\.expand = expand,/& .reach = reach, .adopt = adopt,/" "$EXAMPLES/folders/folders.c" >folders.c
  sdk_compile folders.c folders.so
  run -1 orlop plugin check folders.so --only "$2"
  says "$3"
}

@test "the kit catches a plugin whose volumes do not reach as far as it says" {
  boasts "r->scope = ORLOP_SCOPE_CLUSTER" "moves to another node" \
    "on a second node: attach gave ORLOP_NOT_FOUND"
  boasts "r->scope = ORLOP_SCOPE_TOPOLOGY" "reach gives one" "its topology is empty"
  boasts "r->modes = ORLOP_MODE_MANY_WRITERS" "reach gives one" "but the scope of one"
  boasts "r->scope = ORLOP_SCOPE_CLUSTER; r->modes = calls++ % 2" \
    "reach gives one" "two answers"
}
