#!/usr/bin/env bats
# What differs between kernels. For another one, unpack its package, run depmod, and name the folder
# in GUEST_CACHE.

load ../e2e/lib/backends

setup() {
  test_begin 1G
}

@test "a new volume mounts, keeps its blocks through fstrim, and its times beyond 2038" {
  agent_start
  for type in xfs btrfs ext4; do
    make_class "$type" "fsType=$type"
    orlop create "$type" --class "$type" --size 1Mi --mount "$SANDBOX/$type"
    run ! fstrim "$SANDBOX/$type"
    says "not supported"
    equals "$(losetup --noheadings --raw --output DIO "$(volume_field "$type" .source)")" 1
    touch --date 2040-01-01 "$SANDBOX/$type/file"
    equals "$(date --reference "$SANDBOX/$type/file" +%Y)" 2040
  done
}
