#!/usr/bin/env bats
# The shipped units under a real systemd, which is the first process of a PID namespace here. It
# boots with a volume that is not mounted, restarts the agent, and shuts down.

load ../e2e/lib/common
load ../e2e/lib/jobs

setup() {
  test_begin 256M
  units=$SANDBOX_ROOT/units
  story=$SANDBOX_ROOT/story
  mkdir "$units"
}

# A device that was attached in another mount namespace does not show where its file lies.
teardown() {
  [[ -z ${STATE:-} ]] || losetup -n -O NAME -j "$STATE"/plugins/loop/pool/*.img | xargs -r losetup -d
  test_end
}

# unit NAME LINE...
unit() {
  printf '%s\n' '[Unit]' "${@:2}" >"$units/$1"
}

write_units() {
  local name mount_unit
  mount_unit=orlop-mount@$(systemd-escape --path "$SANDBOX/db").service
  cp "$ORLOP_SOURCE/etc/systemd/orlop-mount@.service" "$units"
  sed "s|^ExecStart=.*|ExecStart=$ORLOP_BUILD/bin/orlopd -c /dev/null --state-dir $STATE --socket $ORLOP_SOCKET|" \
    "$ORLOP_SOURCE/etc/systemd/orlopd.service" >"$units/orlopd.service"
  for name in sysinit basic shutdown umount; do
    unit "$name.target" DefaultDependencies=no
  done
  unit down.service DefaultDependencies=no 'Requires=shutdown.target umount.target' \
    'After=shutdown.target umount.target' SuccessAction=exit-force '[Service]' Type=oneshot \
    ExecStart=/bin/true
  unit db.service "Requires=$mount_unit" "After=$mount_unit" '[Service]' Type=oneshot \
    RemainAfterExit=yes "ExecStart=/bin/sh -c 'echo start \$\$(cat $SANDBOX/db/word) >>$story'" \
    "ExecStop=/bin/sh -c 'sleep 1; echo stop \$\$(cat $SANDBOX/db/word) >>$story'"
  unit operator.service Wants=db.service After=db.service FailureAction=exit-force '[Service]' \
    "Environment=ORLOP_SOCKET=$ORLOP_SOCKET" "ExecStart=/bin/bash -e $SANDBOX_ROOT/operator"
  cat >"$SANDBOX_ROOT/operator" <<END
$ORLOP_BUILD/bin/orlop run waiter --no-wait
until [[ -e $SANDBOX/began ]]; do sleep 0.1; done
systemctl restart orlopd.service
echo restarted >>$story
touch $SANDBOX/go
until [[ -e $SANDBOX/ended ]]; do sleep 0.1; done
echo the job went on >>$story
systemctl start --no-block --job-mode=replace-irreversibly down.service
END
}

@test "a database starts after its volume, outlives a restart of the agent, and stops before it" {
  [[ -n ${GUEST_KERNEL:-} ]] || skip "only in the guest"
  agent_start
  make_class small fsType=ext4
  orlop create db --class small --size 32Mi --mount "$SANDBOX/db"
  echo mounted >"$SANDBOX/db/word"
  # shellcheck disable=SC2016 # for the job's shell
  make_cronjob waiter '{"schedule": "@yearly"}' \
    'touch $S/began; until [ -e $S/go ]; do sleep 0.1; done; touch $S/ended'
  agent_stop
  await release_under "$SANDBOX"

  write_units
  mkdir /sys/fs/cgroup/booted
  # shellcheck disable=SC2016 # for the inner shells
  run timeout --signal KILL 300 sh -c 'echo $$ >/sys/fs/cgroup/booted/cgroup.procs && exec "$@"' - \
    unshare --pid --fork --kill-child --mount-proc --cgroup sh -c \
    'umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@"' - \
    env container=test "SYSTEMD_UNIT_PATH=$units" SYSTEMD_GENERATOR_PATH=/nonexistent \
    /lib/systemd/systemd --unit=operator.service --show-status=no --default-standard-output=null
  equals "$(xargs -d '\n' printf '%s; ' <"$story")" \
    'start mounted; restarted; the job went on; stop mounted; '
}
