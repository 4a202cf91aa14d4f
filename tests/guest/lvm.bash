# shellcheck shell=bash
# A volume group for a test, and an agent in an IPC namespace of its own, as in a DaemonSet.

# shellcheck disable=SC2317 # agent_launch and contract call these
{
  orlopd() { exec unshare --ipc orlopd "$@"; }
  plugin-contract() { unshare --ipc plugin-contract "$@"; }
}

# With device mapper's rules alone: the others take long here, and some need systemd.
udev_start() {
  [[ -n ${GUEST_KERNEL:-} ]] || skip "only in the guest"
  [[ -x /lib/systemd/systemd-udevd ]] || skip "needs udev"
  [[ ! -e /run/udev/control ]] || return 0
  local rule
  mkdir -p /run/udev/rules.d
  for rule in /lib/udev/rules.d/*.rules; do
    case ${rule##*/} in
    55-dm.rules | 56-lvm.rules | 60-persistent-storage-dm.rules | 95-dm-notify.rules) ;;
    *) : >"/run/udev/rules.d/${rule##*/}" ;;
    esac
  done
  /lib/systemd/systemd-udevd --daemon --resolve-names=never </dev/null >/dev/null 2>&1 3>&- 4>&-
}

udev_stop() {
  [[ -n ${GUEST_KERNEL:-} && -e /run/udev/control ]] || return 0
  udevadm control --exit
  # While this is there, lvm waits for udev.
  rm -f /run/udev/control
}

# lvm_begin [GROUP-SIZE [VGCREATE-OPTION...]]
lvm_begin() {
  [[ -n ${GUEST_KERNEL:-} ]] || skip "only in the guest"
  test_begin 1G
  export LVM_SUPPRESS_FD_WARNINGS=1
  mkdir -p "$LVM_SYSTEM_DIR"
  echo 'global { use_aio = 0 notify_dbus = 0 } backup { backup = 0 archive = 0 }
    activation { monitoring = 0 reserved_memory = 0 use_mlockall = 1 } devices { hints = "none" }' \
    >"$LVM_SYSTEM_DIR/lvm.conf"
  new_disk group "${1:-200M}"
  vgcreate -qq "${@:2}" vg0 "$DISK"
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
