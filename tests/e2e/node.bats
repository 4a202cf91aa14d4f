#!/usr/bin/env bats
# The node's state: consumers, uncertain outcomes, restarts and mounts that vanish.
# shellcheck disable=SC2030,SC2031 # teardown runs in the shell of its test

load lib/common
load lib/faults

setup() {
  test_begin 2G
  faulty_start
  make_class small fsType=ext4
}

# volume NAME [JQ-FILTER]: makes a claim, and prints its volume's id.
volume() {
  claim "$1" 32Mi ".spec.storageClassName = \"small\" | ${2:-.}" | orlop apply -f - >/dev/null
  progress "$1" .volume.id
}

# consume VOLUME NAME [QUERY]; release NAME: a consumer of that name, at $SANDBOX/NAME.
consume() {
  api "/test/mount?volume=$1&name=$2&path=$SANDBOX/$2${3:+&$3}"
}

release() {
  api "/test/release?path=$SANDBOX/$1"
}

# take_away PATH...: unmounts behind the agent's back. Lazily, since it may be looking just then.
take_away() {
  umount --lazy "$@"
}

states='.volume | [.attached, .staged, .consumers[].mounted] | join(" ")'

@test "several consumers share a volume, each with its own flags" {
  id=$(volume data)
  consume "$id" writer alias=scratch
  consume "$id" reader 'readOnly=1&options=nosuid'
  write_data "$SANDBOX/writer" 1
  data_intact "$SANDBOX/reader"
  run ! touch "$SANDBOX/reader/no"
  [[ $(findmnt -no VFS-OPTIONS "$SANDBOX/reader") == ro,nosuid* ]]
  progress_is data '[.volume.consumers[].mountedElsewhere] | all' true
  equals "$(api '/orlop/v1/volumes?consumer=writer&alias=scratch' | jq -r '.items[].id')" "$id"
  equals "$(api '/orlop/v1/volumes?consumer=reader&alias=scratch' | jq -r '.items[].id')" ''
  run -0 orlop describe pvc data
  says "$SANDBOX/reader"

  # Asking again with other flags remounts, and so does a change behind the agent's back.
  mount -o remount,bind,rw "$SANDBOX/reader"
  await not touch "$SANDBOX/reader/no"
  consume "$id" reader
  touch "$SANDBOX/reader/yes"
  consume "$id" grouped group=4321
  equals "$(stat -c '%g %A' "$SANDBOX/grouped/data")" '4321 -rw-rw-r--'

  release writer
  release grouped
  progress_is data "$states" 'yes yes yes'
  release reader
  progress_is data "$states" 'no no'
  [[ ! -e $SANDBOX/reader ]]
  equals "$(calls format)" 1
}

@test "ReadWriteOncePod and an SELinux context make a second consumer wait" {
  id=$(volume only '.spec.accessModes = ["ReadWriteOncePod"]')
  consume "$id" first persistent=1
  run ! consume "$id" second persistent=1
  says ReadWriteOncePod
  reboot_host
  faulty_start
  progress_is only "$states" 'yes yes yes no'
  release first
  await mountpoint "$SANDBOX/second"

  id=$(volume labelled)
  consume "$id" plain context=
  run ! consume "$id" other 'context=system_u:object_r:container_file_t:s0:c1&rollBack=1'
  says 'another SELinux context'
  progress_is labelled "$states" 'yes yes yes'
}

@test "a raw device is handed over unformatted, and grows with no node phase" {
  id=$(volume raw '.spec.volumeMode = "Block"')
  consume "$id" disk
  [[ -b $SANDBOX/disk ]]
  echo marker | dd of="$SANDBOX/disk" conv=fsync status=none
  orlop grow raw 64Mi
  equals "$(blockdev --getsize64 "$SANDBOX/disk") $(head -n 1 "$SANDBOX/disk")" '67108864 marker'
  # It can be released even when its storage no longer answers.
  fault attach.before transient
  release disk
  [[ ! -e $SANDBOX/disk ]]
  equals "$(calls format)" 0
}

@test "what is uncertain is torn down; a final failure rolls back; retries back off" {
  id=$(volume data)
  fault attach.after uncertain
  run ! consume "$id" pod rollBack=1
  progress_is data "$states" 'uncertain no no'
  [[ -n $(loops_under "$SANDBOX") ]]
  fault detach.before final
  run ! release pod
  progress_is data "$states" 'uncertain no'
  mend
  await progress_is data "$states" 'no no'
  equals "$(loops_under "$SANDBOX")" ''

  fault format.after final
  run ! consume "$id" pod rollBack=1
  says 'injected final fault'
  progress_is data "$states" 'no no'
  progress_is data .volume.format formatting

  # The first mkfs left a signature, and yet it must be done again.
  mend
  consume "$id" pod
  equals "$(calls format)" 2
}

@test "a restart tears nothing down until the owner releases it; a reboot drops what is transient" {
  id=$(volume data)
  consume "$id" kept persistent=1
  consume "$id" stale persistent=1
  consume "$id" passing
  before=$(findmnt -no ID "$SANDBOX/passing")
  agent_stop
  faulty_start
  progress_is data "$states" 'yes yes yes yes yes'
  equals "$(findmnt -no ID "$SANDBOX/passing")" "$before"

  reboot_host
  faulty_start
  mountpoint "$SANDBOX/kept"
  mountpoint "$SANDBOX/stale"
  [[ ! -e $SANDBOX/passing ]]
  consume "$id" kept persistent=1
  release stale
  await progress_is data '[.volume.consumers[].name] | join(" ")' kept
}

@test "a staging consumer is the only mount, and is dropped when that vanishes" {
  id=$(volume data)
  mkdir "$SANDBOX/staging"
  consume "$id" staging stage=1
  consume "$id" pod
  equals "$(mounts_under "$SANDBOX" | sort | xargs)" "$SANDBOX/pod $SANDBOX/staging"
  take_away "$SANDBOX/pod" "$SANDBOX/staging"
  await progress_is data "$states" 'no no'
  [[ -d $SANDBOX/staging ]]
}

@test "host mounts are back before ready, are restored when removed, and are guarded meanwhile" {
  mkdir "$SANDBOX/mine"
  orlop create one --size 32Mi --class small --mount "$SANDBOX/mine"
  orlop create two --size 320Mi --mount "$SANDBOX/two"
  write_data "$SANDBOX/mine" 1
  write_data "$SANDBOX/two" 1
  reboot_host
  run ! touch "$SANDBOX/mine/lost"
  run ! rmdir "$SANDBOX/two"

  fault attach.before hang
  agent_launch --set "plugin_dirs=$ORLOP_BUILD/tests/plugins/fault:$ORLOP_BUILD/lib/orlop"
  await api /healthz
  run ! api /readyz
  says 'still being mounted'
  mend
  await api /readyz
  data_intact "$SANDBOX/mine"
  data_intact "$SANDBOX/two"

  take_away "$SANDBOX/mine"
  await data_intact "$SANDBOX/mine"
  take_away "$(progress one .volume.stagePath)"
  take_away "$(progress two .volume.stagePath)" "$SANDBOX/two"
  await data_intact "$SANDBOX/two"
  await progress_is one "$states" 'yes yes yes'
  equals "$(calls format)" 2

  # A folder that was the user's stays, and is writable again.
  orlop unmount one
  touch "$SANDBOX/mine/file"
}

@test "a busy unmount names its holders, and finishes when they let go" {
  orlop create data --size 32Mi --class small --mount "$SANDBOX/data"
  (cd "$SANDBOX/data" && exec sleep 300) 3>&- &
  holder=$!
  await test "/proc/$holder/cwd" -ef "$SANDBOX/data"
  run -1 orlop delete pvc data
  says "(pid $holder)"
  run -0 orlop describe pvc data
  says "sleep (pid $holder)"
  touch "$SANDBOX/data/still-mounted"

  # Another namespace keeps the device even after every mount here is gone.
  unshare --mount sleep 300 3>&- &
  outsider=$!
  await not test "/proc/$outsider/ns/mnt" -ef /proc/self/ns/mnt
  kill "$holder"
  await has_event VolumeFailedDelete "(pid $outsider)"
  [[ -n $(find "$STATE" -name '*.img') ]]
  kill "$outsider"
  await all_gone
}

@test "a volume that was formatted is never formatted again, and foreign mounts are left alone" {
  orlop create data --size 32Mi --class small --mount "$SANDBOX/data"
  mount -t tmpfs cover "$SANDBOX/data"
  run -1 orlop unmount data
  says 'another mount covers'
  take_away "$SANDBOX/data"
  await progress_is data .volume.attached no

  image=$(find "$STATE" -name '*.img')
  dd if=/dev/zero of="$image" bs=1M count=1 conv=notrunc,fsync status=none
  sum=$(sha256sum <"$image")
  run -1 orlop mount data "$SANDBOX/data"
  says 'shows no filesystem'
  # Nor when its record is lost as well.
  reboot_host
  rm -r "$STATE/volumes"
  faulty_start
  await progress_is data '.message | contains("shows no filesystem")' true
  equals "$(sha256sum <"$image") $(calls format)" "$sum 1"
}

@test "one apply cannot give two claims paths that overlap, and the next starts afresh" {
  # at NAME PATH...: a List of claims.
  at() {
    jq -n --arg in "$SANDBOX" '$ARGS.positional as $words | {apiVersion: "v1", kind: "List", items: [
      range(0; $words | length; 2) | {apiVersion: "v1", kind: "PersistentVolumeClaim",
        metadata: {name: $words[.], annotations: {"orlop.io/mount-path": "\($in)/\($words[. + 1])"}},
        spec: {accessModes: ["ReadWriteOnce"], resources: {requests: {storage: "300Mi"}}}}]}' --args "$@"
  }
  run -1 orlop apply --dry-run -f - < <(at first a second b third a/below)
  says "the claim first is to be mounted at $SANDBOX/a;"
  run -1 orlop apply --dry-run -f - < <(at first a/below second a)
  says "the claim first is to be mounted at $SANDBOX/a/below;"
  orlop apply --dry-run -f - < <(at fourth a fifth ab sixth b)
}

@test "the API refuses a misspelt mount annotation" {
  orlop create data --size 300Mi
  run ! api /api/v1/namespaces/default/persistentvolumeclaims/data -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d '{"metadata": {"annotations": {"orlop.io/mount-readonly": "true"}}}'
  says 'orlop.io/mount-readonly: no such annotation: did you mean orlop.io/mount-read-only?'
}

teardown() {
  kill ${holder:+"$holder"} ${outsider:+"$outsider"} 2>/dev/null || true
  test_end
}
