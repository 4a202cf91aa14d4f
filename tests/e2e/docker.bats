#!/usr/bin/env bats
# The volume plugin protocol, spoken by curl. install/containers.bats has the real engines.

load lib/common
load lib/faults
load lib/autogrow

setup() {
  test_begin 8G
  PLUGIN=$SANDBOX_ROOT/docker/orlop.sock
  holder=
  start
  make_class small fsType=ext4
}

teardown() {
  [[ -z $holder ]] || container_end
  [[ -z ${ORLOP_FAULTS:-} ]] || mend
  test_end
}

start() {
  faulty_start --set "plugins.docker.socket=$PLUGIN" --set "plugins.docker.podman_socket=$PLUGIN.2"
}

# post METHOD BODY: it exits with 22 after an error, and with 52 if the agent hangs up.
post() {
  curl -s --fail-with-body --max-time 60 --unix-socket "$PLUGIN" "http://plugin/VolumeDriver.$1" \
    --data-binary "$2"
}

# ask METHOD NAME [ID]
ask() {
  post "$1" "{\"Name\": \"$2\", \"ID\": \"${3:-}\"}"
}

# hang_up_in SLOT METHOD BODY: leaves while that call of the pool hangs, which it does until "mend".
hang_up_in() {
  local before caller
  before=$(calls "$1")
  fault "$1.before" hang
  curl -s --unix-socket "$PLUGIN" "http://plugin/VolumeDriver.$2" -d "$3" 3>&- &
  caller=$!
  await called "$1" $((before + 1))
  kill "$caller"
  wait "$caller" || true
}

# request_for NAME KEY=VALUE...
request_for() {
  jq -cn --arg name "$1" '{Name: $name,
    Opts: ($ARGS.positional | map(capture("(?<key>[^=]*)=(?<value>.*)")) | from_entries)}' \
    --args "${@:2}"
}

# create NAME KEY=VALUE...; small NAME KEY=VALUE...
create() {
  post Create "$(request_for "$@")"
}

small() {
  create "$1" class=small size=32Mi "${@:2}"
}

# mounted NAME ID: prints the path.
mounted() {
  local reply
  reply=$(ask Mount "$1" "$2") && jq -er .Mountpoint <<<"$reply"
}

listed() {
  post List '' | jq -r '[.Volumes[].Name] | sort | join(" ")'
}

is_released() {
  progress_is "$1" '"\(.volume.attached) \(.volume.consumers)"' 'no []'
}

is_larger() {
  (($(size_mib "$1") > $2))
}

# container_begin PATH: a process that has only that volume mounted, in a namespace of its own.
container_begin() {
  mkdir -p "$SANDBOX_ROOT/inside"
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount sh -ec 'mount --bind "$0" "$1"; umount "$0"; exec sleep 600' \
    "$1" "$SANDBOX_ROOT/inside" 3>&- &
  holder=$!
  await grep -qx sleep "/proc/$holder/comm"
}

container_end() {
  kill "$holder"
  wait "$holder" || true
  holder=
}

@test "a volume is made with its options, formatted, mounted, shown and removed" {
  equals "$(stat -c %a "$PLUGIN")" 600
  equals "$(curl -s --unix-socket "$PLUGIN" -X POST http://plugin/Plugin.Activate)" \
    '{"Implements":["VolumeDriver"]}'
  equals "$(post Capabilities '{}')" '{"Capabilities":{"Scope":"local"}}'
  small db limit=1Gi hold=off threshold=70% step=64Mi snapshots=@daily keep=last=2 owner=70:71 \
    mode=0750 o=timeout=30
  progress_is db .volume.format formatted
  is_released db
  field_is pvc db '.metadata.annotations | [.["orlop.io/" + ("grow-limit", "grow-hold",
    "grow-threshold", "grow-step", "snapshot-schedule", "snapshot-keep")]] | join(" ")' \
    '1Gi off 70% 64Mi @daily last=2'

  local path
  path=$(mounted db a)
  equals "$(stat -c '%u:%g %a' "$path") $(ls -A "$path")" '70:71 750 '
  equals "$(ask Path db | jq -r .Mountpoint)" "$path"
  orlop grow db 64Mi --no-wait
  await progress_is db .volume.bytes $((64 << 20))
  equals "$(ask Get db | jq -r '.Volume | "\(.Mountpoint) \(.Status.limit) \(.CreatedAt | fromdate > 0)"')" \
    "$path 1Gi true"
  # Made again, it stays as it is.
  create db size=2Gi
  field_is pvc db .spec.resources.requests.storage 64Mi
  ask Unmount db a
  ask Remove db
  run -22 ask Get db
  ask Remove db
  await all_gone

  run -0 orlop doctor
  says "serving Docker on $PLUGIN"
  agent_stop
  [[ ! -e $PLUGIN ]]
  agent_start
  run -1 grep -F docker.so "/proc/$AGENT_PID/maps"
}

@test "a bad option or request is refused with its cause, and makes nothing" {
  local option words
  while IFS='|' read -r option words; do
    run -22 create db "$option"
    says "$words"
    says 'The options are size, class, from-snapshot, from-claim, protect, owner, mode, limit, hold'
  done <<'END'
sise=1Gi|(size may be meant)
mount=/srv/db|there is no option
size=1GB|such as 512Mi
size=|needs a value
limit=1Mi|is below the size
hold=maybe|grow-hold
snapshots=sometimes|snapshot-schedule
class=slow|the classes are
owner=postgres|in numbers
mode=511|leading 0
protect=yes|on or off
o=uid=5|only timeout=SECONDS
END
  run -22 create db size=1Ti
  says free
  run -22 create db from-snapshot=none
  says 'orlop get snapshots'
  run -22 create db from-claim=none
  says 'no bound claim'
  run -22 create "$(printf '%0256d' 0)"
  says '255 bytes'
  run -22 post Create '[]'
  says 'JSON object'
  run -22 post Create "$(printf '%070000d' 0)"
  says '64 KiB'
  run -22 post Grow '{}'
  run -22 curl -s --fail --unix-socket "$PLUGIN" http://plugin/orlop/v1/version
  all_gone

  # Nor does one that fails later stay, or the engine would take it for made.
  local slot
  for slot in create format; do
    fault "$slot.before" final
    run -22 small db
    says injected
    run -22 ask Get db
    mend
    await all_gone
  done
}

@test "any name gets a claim of its own, which a recovery brings back under that name" {
  local name names=(../É/.. Shop_db shop-db shop_db)
  for name in "${names[@]}"; do
    small "$name"
    echo "$name" >"$(mounted "$name" a)/name"
    ask Unmount "$name" a
  done
  field_is pvc shop-db '.metadata.annotations["orlop.io/docker-volume"]' Shop_db
  run -0 orlop get pvc
  says ../É/..

  # With the database lost, no engine may forget the volume, or make an empty one in its place.
  agent_stop
  rm -r "$STATE/plugins/embedded"
  start
  equals "$(ask Get shop_db | jq -r .Volume.Status.state)" Lost
  for name in Create Mount Remove; do
    run -22 ask "$name" shop_db a
    says 'orlop recover'
  done

  reboot_host
  rm -r "$STATE/plugins/embedded" "$STATE/volumes"
  start
  orlop recover
  equals "$(listed)" "${names[*]}"
  for name in "${names[@]}"; do
    equals "$(<"$(mounted "$name" a)/name")" "$name"
  done
}

@test "other claims are invisible unless marked, and no engine removes what it did not make" {
  orlop create mine --class small --size 32Mi --mount "$SANDBOX/mine"
  write_data "$SANDBOX/mine" 1
  run -22 ask Get mine
  run -22 ask Mount mine a
  ask Remove mine
  run -22 small mine
  says 'orlop set mine --docker on'
  equals "$(listed)" ''

  run -0 orlop set mine --docker on
  says 'cannot remove it'
  equals "$(listed)" mine
  data_intact "$(mounted mine a)"
  orlop unmount mine
  orlop set mine --docker off
  equals "$(listed)" ''
  # The container that has it can still be copied from, and be stopped.
  mounted mine a
  ask Unmount mine a
  ask Unmount mine a
  is_released mine
  orlop set mine --docker on
  run -22 ask Remove mine
  says 'no engine made the claim mine'
  data_intact "$(mounted mine a)"
  run -1 orlop create far -n other --size 32Mi --docker on
  says 'only the namespace default'

  small db protect=on
  run -22 ask Remove db
  says 'orlop set db --protect off'
  orlop set db --protect off
  PLUGIN=$PLUGIN.2 run -22 ask Remove db
  says 'Podman did not make it'
  orlop mount db "$SANDBOX/db"
  run -22 ask Remove db
  says "has it at $SANDBOX/db"
  field_is pvc db .metadata.deletionTimestamp null
}

@test "a volume is a claim to snapshot, revert, copy, export, move, delete and undelete" {
  small my_db
  local path
  path=$(mounted my_db a)
  write_data "$path" 1
  orlop snapshot my-db good
  run -0 orlop describe pvc my-db
  says 'Docker volume'
  small clone from-claim=my_db
  create restored from-snapshot=good
  data_intact "$(mounted clone a)"
  data_intact "$(mounted restored a)"
  rm "$path/data"
  run -1 orlop revert my-db good
  says 'container mount a uses it'
  ask Unmount my_db a
  orlop revert my-db good

  orlop export my-db | orlop import copy
  equals "$(listed)" 'clone my_db restored'
  make_class other fsType=ext4
  orlop move my-db --class other
  equals "$(ask Get my_db | jq -r .Volume.Status.class)" other
  path=$(mounted my_db a)
  data_intact "$path"

  orlop delete pvc my-db --no-wait
  await progress_is my-db .state Deleting
  run -22 ask Mount my_db b
  says 'orlop undelete my-db'
  orlop undelete my-db
  data_intact "$(mounted my_db b)"
}

@test "it stays mounted and growing for the last of two containers, and after docker cp" {
  create db size=320Mi limit=2Gi
  local first second
  first=$(mounted db a)
  second=$(mounted db b)
  write_data "$first" 1
  ask Unmount db a
  data_intact "$second"

  mounted db b
  ask Unmount db b
  ask Unmount db unknown
  # The Mount of a copy fails, and its Unmount comes all the same.
  mkdir "${second%1}2"
  mount -t tmpfs other "${second%1}2"
  run -22 ask Mount db b
  umount "${second%1}2"
  ask Unmount db b
  data_intact "$second"
  local before
  before=$(size_mib "$second")
  await keep_filling "$second" has_event AutoGrow
  await is_larger "$second" "$before"
  ask Unmount db b
  is_released db
}

@test "the count outlasts a killed agent, and not a reboot" {
  small db
  local path
  path=$(mounted db a)
  mounted db a
  write_data "$path" 1
  agent_kill
  data_intact "$path"
  start
  ask Unmount db a
  data_intact "$path"
  ask Unmount db a
  is_released db

  mounted db a
  reboot_host
  start
  data_intact "$(mounted db a)"
  ask Unmount db a
  await is_released db
}

@test "when Unmount never came, Remove clears the mounts, unless something does use the volume" {
  small db
  local path
  path=$(mounted db a)
  write_data "$path" 1
  container_begin "$path"
  run -22 ask Remove db
  says 'it is in use, so it is kept'
  field_is pvc db .metadata.deletionTimestamp null
  await data_intact "$path"
  container_end
  mounted db a
  ask Remove db
  await all_gone

  make_class folder type=dir
  create files class=folder size=32Mi
  path=$(mounted files a)
  run -22 ask Remove files
  says "umount $path"
  umount "$path"
  await ask Remove files
}

@test "work goes on after the engine hangs up, a repeated call joins it, and nothing stays mounted" {
  hang_up_in format Create "$(request_for db class=small size=32Mi owner=70)"
  ask Get db
  mend
  small db
  equals "$(calls create) $(calls format)" '1 1'

  hang_up_in attach Mount '{"Name": "db", "ID": "a"}'
  mend
  equals "$(stat -c %u "$(mounted db b)")" 70
  ask Unmount db b
  await is_released db

  # An agent that dies within a Create leaves no mount either.
  fault format.after kill
  run -52 small other
  agent_kill
  start
  await is_released other
  mounted other a
}

@test "Get never denies a volume: not while the agent starts or stops, nor while its pool is down" {
  small db
  # shellcheck disable=SC2016 # for the inner shell
  bash -c 'until [[ -e $1/enough ]]; do
      curl -s -o /dev/null -w "%{http_code}\n" --unix-socket "$0" -d "{\"Name\": \"db\"}" \
        http://plugin/VolumeDriver.Get
    done >"$1/codes"' "$PLUGIN" "$SANDBOX_ROOT" 3>&- &
  holder=$!
  for _ in 1 2 3; do
    agent_stop
    start
  done
  await grep -qx 200 "$SANDBOX_ROOT/codes"
  container_end
  equals "$(grep -vx -e 200 -e 000 "$SANDBOX_ROOT/codes")" ''
  # Docker's second try has no body. It keeps the volume only if that gets no answer.
  run -52 post Get ''

  agent_stop
  mv "$STATE/plugins/loop/pool" "$SANDBOX/away"
  start
  equals "$(listed)" db
  await progress_is db .failed true
  run -0 ask Get db
  says 'is missing'
  run -22 ask Mount db a
  says 'is missing'
}
