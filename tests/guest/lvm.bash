# shellcheck shell=bash
# A volume group for a test, and an agent in an IPC namespace of its own, as in a DaemonSet.

# shellcheck disable=SC2317 # agent_launch and contract call these
{
  orlopd() { exec unshare --ipc orlopd "$@"; }
  plugin-contract() { unshare --ipc plugin-contract "$@"; }
}

lvm_begin() {
  [[ -n ${GUEST_KERNEL:-} ]] || skip "only in the guest"
  test_begin 1G
  export LVM_SUPPRESS_FD_WARNINGS=1
  mkdir -p "$LVM_SYSTEM_DIR"
  echo 'global { use_aio = 0 notify_dbus = 0 } backup { backup = 0 archive = 0 }
    activation { monitoring = 0 reserved_memory = 0 use_mlockall = 1 } devices { hints = "none" }' \
    >"$LVM_SYSTEM_DIR/lvm.conf"
  new_disk group 200M
  vgcreate -qq vg0 "$DISK"
}

# release_under would take the group's disk away too.
unmount_all() {
  while read -r target; do umount "$target"; done < <(mounts_under "$SANDBOX")
}

lvm_end() {
  [[ -n ${SANDBOX:-} ]] || return 0
  [[ -z $AGENT_PID ]] || agent_stop
  unmount_all
  vgremove -qq --force vg0
  test_end
}

start() {
  example lvm conf 1 >"$SANDBOX/orlop.conf"
  agent_start -c "$SANDBOX/orlop.conf" "$@"
}

volumes() {
  lvs --noheadings --options lv_name vg0 | xargs
}
