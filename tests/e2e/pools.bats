#!/usr/bin/env bats
# What pools show, and how thin volumes share theirs.

# shellcheck source=tests/e2e/lib/backends.bash
source "$BATS_TEST_DIRNAME/lib/backends.bash"
load lib/faults
load lib/autogrow

# make_pool SIZE: a pool on a disk of its own. OPTIONS are the agent's for it.
make_pool() {
  POOL=$SANDBOX/disk/pool
  small_disk "$SANDBOX/disk" "$1"
  mkdir "$POOL"
  OPTIONS=(--set "plugins.loop.pool_dir=$POOL" --set plugins.loop.reserve=100Mi --set pool_interval=1s)
}

# pool_has NAME JQ-CONDITION: of its status, where "mib" turns bytes into MiB.
pool_has() {
  orlop get pool "$1" -o json | jq "def mib: . / $MIB | floor; .status | if $2 then empty else halt_error end"
}

takes_mib() {
  allocated_mib "$POOL/$(volume_field "$1" .handle).img"
}

takes_under() {
  at_least "$2" "$(takes_mib "$1")"
}

# write_and_delete FOLDER MIB
write_and_delete() {
  dd if=/dev/zero of="$1/doomed" bs=1M count="$2" conv=fsync status=none
  rm "$1/doomed"
  sync -f "$1"
}

# Returns once a survey that began after this call has been acted on.
surveyed() {
  await called spaces $(($(calls spaces) + 3))
}

trim_steps() {
  metric 'orlop_operations_total{.*operation="trim".*}'
}

@test "a pool shows its space, and the volumes and snapshots that take it" {
  make_pool 1G
  agent_start "${OPTIONS[@]}"
  make_class whole fsType=ext4
  make_class thin fsType=ext4 thin=true
  make_class folders type=dir
  orlop create whole --class whole --size 100Mi
  orlop create thin --class thin --size 2Gi --mount "$SANDBOX/thin"
  orlop create folder --class folders --size 64Mi --mount "$SANDBOX/folder"
  write_data "$SANDBOX/thin" 20
  write_data "$SANDBOX/folder" 5
  orlop snapshot folder first
  cp "$POOL/$(volume_field whole .handle).img" "$POOL/stray.img"

  read -r size available < <(df --block-size=1M --output=size,avail "$POOL" | tail -n 1)
  pool_has loop "(.sizeBytes | mib) - $size | fabs <= 1"
  pool_has loop "(.freeBytes | mib) - $((available - 100)) | fabs <= 2"
  pool_has loop "(.reserveBytes | mib) == 100 and (.promisedBytes | mib) == 2248"
  pool_has loop "(.usedBytes | mib) - $(du -sm "$POOL" | cut -f 1) | fabs <= 2"
  pool_has loop '[.volumes[].claimName] | sort == [null, "thin", "whole"]'
  pool_has dir '(.usedBytes | mib) == 5 and (.promisedBytes | mib) == 64'
  pool_has dir '.volumeSnapshots | map([.claimName, (.usedBytes | mib)]) == [["folder", 5]]'

  run -0 orlop get pools
  equals "$(xargs <<<"${lines[0]}")" "NAME SIZE RESERVE FREE PROMISED USED VOLUMES SNAPSHOTS FULL IN"
  run -0 orlop get pools -o wide
  says "$POOL"
  equals "$(orlop get pools -o name | sort | xargs)" "storagepool.orlop.io/dir storagepool.orlop.io/loop"
  run -0 orlop get storagepool.orlop.io/loop -o yaml
  says "reserveBytes: $((100 * MIB))"
  run -0 orlop describe pool loop
  grep -E '^Reserve: +100Mi$' <<<"$output"
  grep -E ' 100Mi +100Mi +default/whole +pvc-' <<<"$output"

  run -1 orlop describe pool lop
  says "did you mean loop?"
  run -1 orlop delete pool loop
  says "can only be read"
  run -1 orlop get pools -w
  says "no watch"
}

@test "a pool that fills says when it runs out" {
  make_pool 1G
  agent_start "${OPTIONS[@]}"
  pool_has loop '.forecast == null'
  make_class small fsType=ext4
  orlop create data --class small --size 32Mi
  await pool_has loop '.forecast.bytesPerSecond == 0 and .forecast.fullInSeconds == null'
  fills() {
    fallocate -l 1M "$(mktemp "$SANDBOX/disk/filler.XXXXXX")"
    pool_has loop '.forecast.bytesPerSecond > 1e6 and
      .forecast.fullInSeconds == (.freeBytes / .forecast.bytesPerSecond | floor)'
  }
  await fills
  run -0 orlop describe pool loop
  grep -E '^Runs out: +in [0-9].*, at the .*/s of the last ' <<<"$output"
  orlop delete pvc data
  await pool_has loop '.forecast == null'
}

@test "a pool that hangs, is missing or is no longer configured says so, and hides no other" {
  make_pool 1G
  faulty_start "${OPTIONS[@]}"
  make_class small fsType=ext4
  orlop create data --class small --size 32Mi
  shows() {
    run -0 orlop get pools
    grep -E "^loop +unknown +unknown +unknown +32Mi +unknown +1 .*$1" <<<"$output" &&
      grep -E '^dir +[0-9]' <<<"$output"
  }
  fault spaces.before hang loop
  shows "does not answer"
  asked=$(grep -c "^spaces loop" "$ORLOP_FAULTS/calls")
  shows "does not answer"
  equals "$(grep -c "^spaces loop" "$ORLOP_FAULTS/calls")" "$asked"
  mend
  await pool_has loop '.problem == null'

  mv "$POOL" "$POOL.away"
  shows "is missing"
  mv "$POOL.away" "$POOL"
  agent_stop
  agent_start --set plugins.loop.enabled=false
  shows "is not running"
}

@test "a vendor's pool shows what its plugin reports, and the rest as unknown" {
  mkdir "$SANDBOX/plugins"
  # Built with the headers of the last release.
  cc -shared -fPIC -D_GNU_SOURCE -I"$ORLOP_SOURCE/sdk/abi/released" -o "$SANDBOX/plugins/folders.so" \
    "$ORLOP_SOURCE/sdk/examples/folders/folders.c"
  # The template has `capacity` and `list`, and neither `spaces` nor a volume's use.
  (cd "$SANDBOX" && orlop plugin new volume acme)
  cc -shared -fPIC -D_GNU_SOURCE -I"$ORLOP_SOURCE/sdk/include" -o "$SANDBOX/plugins/acme.so" \
    "$SANDBOX/acme/plugin.c"
  agent_start --set "plugin_dirs=$SANDBOX/plugins:$ORLOP_BUILD/lib/orlop"
  make_class vendor type=folders
  orlop create data --class vendor --size 64Mi
  run -0 orlop get pool folders --no-headers
  equals "$(xargs <<<"$output")" "folders unknown unknown unknown 64Mi unknown 1 0 unknown"
  make_class acme type=acme fsType=ext4
  orlop create more --class acme --size 32Mi
  pool_has acme '.sizeBytes > .freeBytes and .freeBytes > 0 and .reserveBytes == null and
    (.promisedBytes | mib) == 32 and .usedBytes == null and .volumes[0].claimName == "more"'
}

@test "thin volumes give freed space back by themselves, and then rest" {
  make_pool 2G
  faulty_start "${OPTIONS[@]}"
  for name in xfs ext4 btrfs; do
    make_class "$name" "fsType=$name" thin=true
    orlop create "$name" --class "$name" --size 1Gi --mount "$SANDBOX/$name"
    write_data "$SANDBOX/$name"
    before=$(takes_mib "$name")
    write_and_delete "$SANDBOX/$name" 150
    AWAIT_SECONDS=20 await takes_under "$name" $((before + 16))
    data_intact "$SANDBOX/$name"
    [[ $name == ext4 ]] || orlop delete pvc "$name"
  done
  metric_is 'orlop_operation_errors_total{.*operation="trim".*}' 0
  at_least "$(trim_steps)" 3
  rests() {
    steps=$(trim_steps)
    surveyed
    equals "$(trim_steps)" "$steps"
  }
  await rests
}

@test "a preallocated volume is never trimmed, nor is a thin one with trim = false" {
  make_pool 1G
  faulty_start "${OPTIONS[@]}"
  make_class whole fsType=ext4
  orlop create whole --class whole --size 200Mi --mount "$SANDBOX/whole"
  write_and_delete "$SANDBOX/whole" 100
  surveyed
  equals "$(trim_steps)" ""

  agent_stop
  faulty_start "${OPTIONS[@]}" --set trim=false
  make_class thin fsType=ext4 thin=true
  orlop create thin --class thin --size 200Mi --mount "$SANDBOX/thin"
  write_and_delete "$SANDBOX/thin" 100
  surveyed
  at_least "$(takes_mib thin)" 100

  # What was deleted before the agent started is given back too.
  agent_stop
  agent_start "${OPTIONS[@]}"
  await takes_under thin 30
}

# fill FOLDER: writes a little more, and succeeds once it is full and cannot grow.
fill() {
  dd if=/dev/zero of="$1/file" bs=1M count=32 oflag=append conv=notrunc,fsync status=none \
    2>>"$SANDBOX/errors" && return 1
  api /orlop/v1/usage | jq -e --arg name "${1##*/}" 'any(.items[]; .claim == $name and .growth == "pool")'
}

# Writers met only the ends of their volumes, and the pool is used up to about its reserve.
pool_held() {
  has_event GrowthPoolExhausted
  run -1 grep -v 'No space left on device' "$SANDBOX/errors"
  left=$(df --block-size=1M --output=avail "$POOL" | tail -n 1)
  at_least "$left" 90
  at_least 250 "$left"
}

@test "a thin volume stops growing by itself while its pool can still hold every volume in full" {
  make_pool 1200M
  agent_start "${OPTIONS[@]}"
  make_class thin thin=true growLimit=100Gi
  orlop create one --class thin --size 320Mi --mount "$SANDBOX/one"
  orlop create two --class thin --size 320Mi --mount "$SANDBOX/two"
  await fill "$SANDBOX/one"
  at_least "$(size_mib "$SANDBOX/one")" 600
  await fill "$SANDBOX/two"
  pool_held
  # By hand it may still grow, by a multiple of what is free. That may be nothing until a trim.
  rm "$SANDBOX/two/file"
  await orlop grow one +200Mi
}

@test "in a pool that was overcommitted by hand, thin volumes still grow as far as it has room" {
  make_pool 1200M
  agent_start "${OPTIONS[@]}"
  make_class thin thin=true growLimit=100Gi
  make_class fixed thin=true
  orlop create vast --class fixed --size 8Gi
  orlop create one --class fixed --size 320Mi --mount "$SANDBOX/one"
  orlop create two --class thin --size 320Mi --mount "$SANDBOX/two"
  dd if=/dev/zero of="$SANDBOX/one/first" bs=1M count=230 conv=fsync status=none
  orlop grow one 600Mi
  # What one of them has gained and not yet written is kept for it, even by a new agent.
  agent_stop
  agent_start "${OPTIONS[@]}"
  await fill "$SANDBOX/two"
  orlop set one --limit 100Gi
  await fill "$SANDBOX/one"
  at_least "$(size_mib "$SANDBOX/two")" 400
  pool_held
}
