# shellcheck shell=bash
# What the tests of the lvm plugin's snapshots share.

# snapshots_begin [GROUP-SIZE [VGCREATE-OPTION...]]: the agent's lvm can be intercepted.
snapshots_begin() {
  lvm_begin "$@"
  modprobe dm-snapshot
  mkdir "$SANDBOX/bin"
  cat >"$SANDBOX/bin/lvm" <<END
#!/bin/sh
real() { $(command -v lvm) "\$@"; }
dying() { at=\$1; shift; LVM_DIE=\$at LD_PRELOAD=$ORLOP_BUILD/tests/bin/lvm-die.so real "\$@"; }
[ ! -e $SANDBOX/hook ] || . $SANDBOX/hook
exec $(command -v lvm) "\$@"
END
  chmod +x "$SANDBOX/bin/lvm"
}

# After a failure, a device that stayed suspended would hang the whole guest.
snapshots_end() {
  [[ -n ${SANDBOX:-} ]] || return 0
  local name
  for name in $(dmsetup info -c --noheadings -o name --select suspended=Suspended --sort -name); do
    [[ $name != vg0-* ]] || { dmsetup clear "$name" && dmsetup resume "$name"; }
  done
  lvm_end
}

restart() {
  [[ -z $AGENT_PID ]] || agent_kill
  PATH=$SANDBOX/bin:$PATH start "$@"
}

# intercept PATTERN SCRIPT: runs this in place of the agent's next lvm command that fits. It may
# call 'real "$@"', or 'dying WHEN "$@"' with a WHEN of tests/tools/lvm-die. $PPID is the agent.
intercept() {
  printf 'case "$*" in %s) rm %s; %s; exit ;; esac\n' "$1" "$SANDBOX/hook" "$2" >"$SANDBOX/hook.new"
  mv "$SANDBOX/hook.new" "$SANDBOX/hook"
}

agent_is_dead() {
  not api /healthz
}

# group_holds KIND...: what is in the group beside the thin pool, in the order of the alphabet.
group_holds() {
  equals "$(volumes | xargs -n 1 | sed -E '/^pool$/d; s/^snap\+[0-9a-f]{16}$/snapshot/
    s/^pvc-[0-9a-f-]*/volume/' | sort | xargs)" "$*"
}

# Nothing is suspended, has a table that waits, or is left of a classic snapshot.
mappings_are_sound() {
  not grep -E -- '-(real|cow):|:(.I|..s)' <<<"$(dmsetup info -c --noheadings -o name,attr)"
}

is_suspended() {
  [[ $(dmsetup info -c --noheadings -o suspended) == *Suspended* ]]
}

# takes_writes FOLDER
takes_writes() {
  timeout --signal=KILL 60 dd if=/dev/zero of="$1/probe" bs=4k count=1 conv=fsync status=none
}

# reads FILE TEXT
reads() {
  equals "$(<"$1")" "$2"
}

# new_volume CLASS-PARAMETER...: the claim "data", of MIB_WANTED or 32 MiB, at $SANDBOX/data.
new_volume() {
  make_class source type=lvm "$@"
  orlop create data --class source --size "${MIB_WANTED:-32}Mi" --mount "$SANDBOX/data"
}

# cut_dies PATTERN WHEN [agent]: asks for the snapshot "cut", and kills the lvm command that fits,
# alone or with the agent.
cut_dies() {
  intercept "$1" "dying $2 \"\$@\"; echo \$? >$SANDBOX/died; ${3:+kill -KILL \$PPID;} exit \$(cat $SANDBOX/died)"
  rm -f "$SANDBOX/died"
  orlop snapshot data cut --no-wait
  await test -s "$SANDBOX/died"
  [[ -z ${3:-} ]] || await agent_is_dead
}

# The cut is tried again, and nothing is left of the attempt that died.
cut_recovers() {
  await field_is snapshot cut .status.readyToUse true
  takes_writes "$SANDBOX/data"
  mappings_are_sound
  group_holds snapshot volume
  orlop delete snapshot cut
}
