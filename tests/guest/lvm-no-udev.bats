#!/usr/bin/env bats
# The lvm plugin on a host without udev.

load ../e2e/lib/backends
load lvm

setup() {
  # Without it, lvm would leave the device nodes to udev.
  export DM_DISABLE_UDEV=1
  lvm_begin
}

teardown() {
  lvm_end
}

skips_only_what_it_lacks() {
  equals "$(sed -n 's/.*# skip //p' <<<"$output" | sort -u)" "it has no claims
it has no grow, or no expand
it has no modify
it has no reach
it has no usage
its volumes stay on one node"
}

@test "thick volumes keep the contract" {
  run -0 contract optional/lvm.so set:volume_group=vg0 mode:raw
  skips_only_what_it_lacks
}

@test "thin volumes keep the contract" {
  lvcreate -qq --thinpool pool --size 100M vg0
  run -0 contract optional/lvm.so set:volume_group=vg0 set:thin_pool=pool parameter:thin=true
  skips_only_what_it_lacks
}

@test "a raw volume shows no former data, neither when it is new nor when it has grown" {
  lvcreate -qq --name former --size 16M vg0
  yes secret | head -c 16M | dd of=/dev/vg0/former bs=1M conv=fsync status=none
  lvremove -qq --yes vg0/former
  start "$(csi_option)"
  id=$(csi_create raw 8 '{"type": "lvm"}' block)
  csi_publish "$id" block
  echo mine | dd of="$SANDBOX/pod" conv=fsync,notrunc status=none
  csi_grow "$id" 16
  cmp "$SANDBOX/pod" <(echo mine && head -c $((16 * MIB - 5)) /dev/zero)
  csi_delete "$id"
  equals "$(volumes)" ""
}
