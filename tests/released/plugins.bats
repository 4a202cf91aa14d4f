#!/usr/bin/env bats
# Plugins that were built from the release's templates and headers, used with today's build.

# shellcheck source=tests/released/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

KINDS=(volume filesystem stats schedule service)

# Builds plugins/old-KIND.so for each kind.
build_plugins() {
  local kind
  mkdir plugins
  for kind in "${KINDS[@]}"; do
    "$RELEASED/bin/orlop" plugin new "$kind" "old-$kind"
    cc -shared -fPIC -D_GNU_SOURCE -I "$RELEASED_SDK/include" -o "plugins/old-$kind.so" \
      "old-$kind/plugin.c"
  done
}

# start_with_plugins released|today BUILD-FOLDER: without the shipped plugins that do the same work.
start_with_plugins() {
  "start_$1" --set "plugin_dirs=$PWD/plugins:$2/lib/orlop" \
    --set plugins.xfs.enabled=false --set plugins.cgroup.enabled=false
}

# answers ROUTE JQ-CONDITION
answers() {
  equals "$(api "$1" | jq "$2")" true
}

@test "a plugin of each kind serves in today's agent, with what it made in the release's" {
  build_plugins
  start_with_plugins released "$RELEASED"
  make_class old type=old-volume fsType=xfs
  orlop create data --class old --size 320Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  make_cronjob rare '{"schedule": "old-schedule:1000000"}' true
  reboot_under "$SANDBOX"

  start_with_plugins today "$ORLOP_BUILD"
  equals "$(orlop plugin list | grep -c '^old-.* running ')" "${#KINDS[@]}"
  has_its_data data
  orlop grow data 640Mi
  at_least "$(size_mib "$SANDBOX/data")" 540
  orlop create new --class old --size 320Mi --mount "$SANDBOX/new"
  equals "$(find "$STATE/plugins/old-volume" -name 'pvc-*.img' | wc -l)" 2

  equals "$(api /old-service/v1/volumes | jq .bytes)" $((960 * MIB))
  api /metrics | grep -F 'example_provisioned_bytes{service="old-service"}'
  await answers /stats/summary '.node.rlimit.curproc > 0'
  await answers /orlop/v1/cronjobs '.items[0].nextRun | fromdate % 60000000 == 0'

  data_intact "$SANDBOX/data"
  orlop delete pvc data new
  await nothing_left
}

@test "a plugin of each kind passes today's conformance kit" {
  build_plugins
  for kind in "${KINDS[@]}"; do
    run -0 orlop plugin check "plugins/old-$kind.so" --expression old-schedule:15
    says "ok    $kind: "
  done
}
