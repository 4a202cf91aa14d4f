#!/usr/bin/env bats
# The release's orlop command against today's agent.

# shellcheck source=tests/released/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# The release's command, for the shared helpers too. It notes which commands were tried.
orlop() {
  echo "$1" >>"$BATS_TEST_TMPDIR/tried"
  "$RELEASED/bin/orlop" "$@"
}

# prints PATTERN ARGUMENT...: the command succeeds, and a line of its output matches.
prints() {
  local printed
  printed=$(orlop "${@:2}" 2>&1) && grep -qE -- "$1" <<<"$printed" && return
  printf 'orlop %s\nexpected: %s\nin: %s\n' "${*:2}" "$1" "$printed" >&2
  return 1
}

try_volumes() {
  prints "created: 320Mi, mounted at $SANDBOX/data" create data --size 320Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  prints 'grown: 400Mi' grow data +25%
  orlop set data --limit 1Gi
  orlop unmount data
  not mountpoint -q "$SANDBOX/data"
  prints "mounted at $SANDBOX/data" mount data "$SANDBOX/data"
  data_intact "$SANDBOX/data"
  await prints '^data +400Mi .* 1Gi' top
  run -1 orlop create huge --size 1Ti
  says free

  new_disk disk 400M
  orlop create disk --device "$DISK" --format --mount "$SANDBOX/disk"
  truncate -s 500M "$IMAGE"
  prints 'grown: 500Mi' grow disk max
  orlop set disk --reclaim delete
  orlop delete pvc disk
  losetup --detach "$DISK"
}

try_objects() {
  prints "^data +Bound +pvc-[-0-9a-f]+ +400Mi +RWO +standard.* 1Gi +$SANDBOX/data\$" get pvc -o wide
  prints '^standard \(default\) ' get sc
  prints ' Bound +default/data ' get pv
  await prints '^State: +Ready' describe pvc data
  prints 'Source: +/dev/loop' describe pvc data
  await prints 'FileSystemResizeSuccessful +persistentvolumeclaim/data' events
  orlop get sc,pv,pvc -o yaml >exported.yaml
  prints '^persistentvolumeclaim/data ' apply -f exported.yaml
  run -1 make_class mistaken fsTyp=xfs
  says fsType
}

try_jobs() {
  make_cronjob report '{"schedule": "2190-01-02 03:04"}' 'echo the report'
  orlop run report
  logs_are report "the report"
  prints '^report-.* 1/1 ' get jobs
  await prints 2190-01-0 describe cronjob report
  orlop suspend report
  field_is cronjob report .spec.suspend true
  orlop resume report
  field_is cronjob report .spec.suspend false
  prints 2030-01-02 schedule @daily --zone UTC --after 2030-01-01T12:00:00Z --count 1
  orlop delete cronjob report

  make_job endless 'echo started; sleep infinity'
  await logs_are endless started
  await prints '^endless-' top pods
  orlop delete job endless
  await none_exist jobs
}

# The command's own status depends on the machine.
doctor_knows_the_pool() {
  [[ $(orlop doctor) =~ ok\ +loop ]]
}

try_agent() {
  prints '^orlopd ' version
  prints '^loop +loop +volume +[0-9.]+ +running' plugin list
  prints '"nodeName"' stats
  await doctor_knows_the_pool

  agent_stop
  rm -r "$STATE/plugins/embedded"
  start_today
  prints data recover --dry-run
  none_exist pvc
  orlop recover
  has_its_data data
}

@test "every command of the release works against today's agent" {
  start_today
  try_volumes
  try_objects
  try_jobs
  try_agent
  orlop set data --reclaim delete
  orlop delete pvc data
  await nothing_left

  commands=$(orlop help | sed -n '/^Options/q; s/^  \([a-z]*\) .*/\1/p' | sort)
  equals "$(sort -u tried)" "$commands"
}
