#!/usr/bin/env bats
# Seeded sequences that mix commands with what others do behind the agent's back. After each move
# no broken volume may be Ready, and at the end every volume's data must still be there unless its
# deletion stands. SEQUENCES says how many to run, and FIRST_SEED where to begin.
# shellcheck disable=SC2317 # the moves are called by name

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/common.bash"
# shellcheck source=tests/e2e/lib/faults.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/faults.bash"
# shellcheck source=tests/e2e/lib/trust.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/trust.bash"

moves=(create create mount mount unmount grow delete waver waver retain recover
  back_up back_up restore restore reboot lose_all failing_mkfs
  remove hide swap cut_short shut_down fill second_agent)

teardown() {
  let_go
  mend
  [[ ! -e $SANDBOX_ROOT/second.pid ]] || kill -KILL "$(cat "$SANDBOX_ROOT/second.pid")"
  [[ -n ${BATS_TEST_COMPLETED:-} ]] || cat "$SANDBOX_ROOT/story"
  test_end
}

# try COMMAND...: it may well fail.
try() {
  echo "\$ orlop $*"
  orlop --timeout 5s "$@"
} >>"$SANDBOX_ROOT/story" 2>&1 7<&-

# look CLAIM [METHOD]: sets state, volume, policy and path. jq would take most of the test's time.
look() {
  local reply
  reply=$(api "/orlop/v1/progress?claim=$1" -X "${2:-GET}")
  state='' volume='' policy='' path=''
  [[ ! $reply =~ ^.\"state\":\"([A-Za-z]*) ]] || state=${BASH_REMATCH[1]}
  [[ ! $reply =~ \"volumeHandle\":\"([^\"]*) ]] || volume=${BASH_REMATCH[1]}
  [[ ! $reply =~ \"persistentVolumeReclaimPolicy\":\"([^\"]*) ]] || policy=${BASH_REMATCH[1]}
  [[ ! $reply =~ \"orlop.io/mount-path\":\"([^\"]*) ]] || path=${BASH_REMATCH[1]}
}

is_mounted_and_ready() {
  look "$name"
  [[ $state == Ready && -n $path ]]
}

# The sandbox's own starts jq.
mounts_under() {
  findmnt -rno TARGET | grep "^$1/" | tac
}

# storage_of VOLUME: its image or its folder.
storage_of() {
  if [[ -e $POOL-dir/$1.json ]]; then echo "$POOL-dir/$1.dir"; else echo "$POOL/$1.img"; fi
}

# What the test knows is kept in $known, as a file for each volume: VOLUME.written once it holds a
# file with its own name, and VOLUME.doomed once it was given up.
note_data() {
  is_mounted_and_ready && [[ ! -e $known/$volume.written && ! -e $known/$volume.doomed ]] || return 0
  if echo "$volume" >"$path/name" && sync "$path/name" "$path"; then
    : >"$known/$volume.written"
  fi
}

# Sets `volume` and `image` if the claim has an image with data, in its right place.
pick_image() {
  look "$name"
  image=$POOL/$volume.img
  [[ -e $known/$volume.written && -e $image && ! -e $known/$volume.moved ]]
}

move_create() {
  local classes=(small small small folder thin)
  local class=${classes[RANDOM % ${#classes[@]}]}
  try create "$name" --class "$class" --size 32Mi --mount "$SANDBOX/$name" || true
  note_data
}

move_failing_mkfs() {
  fault format.after final
  try create "$name" --class small --size 32Mi --mount "$SANDBOX/$name" || true
  move_back_up
  mend
  move_mount
}

move_mount() {
  try mount "$name" "$SANDBOX/$name" || true
  note_data
}

move_unmount() {
  try unmount "$name" || true
}

move_grow() {
  try grow "$name" +8Mi || true
}

move_retain() {
  try set "$name" --reclaim retain || true
}

move_recover() {
  try recover || true
}

# Sets `doomed` to the file that says so, if the deletion is one of the data.
doom() {
  look "$name"
  doomed=$known/$volume.doomed
  [[ $policy == Delete && ! -e $doomed ]] || doomed=$known/none.doomed
  touch "$doomed"
}

move_delete() {
  doom
  try delete pvc "$name" || true
}

# A deletion that waits, is backed up, and is then called off.
move_waver() {
  is_mounted_and_ready && hold "$path" || return 0
  doom
  try delete pvc "$name" || true
  move_back_up
  ! try undelete "$name" || rm "$doomed"
  let_go
}

move_back_up() {
  agent_kill
  state_save "$SANDBOX/backup/$((backups++))"
  trust_start 7<&-
}

make_room() {
  rm -f "$disk"/filler.*
}

# A device that has the only copy does not outlast a reboot, so the operator saves that first.
save_only_copies() {
  local file volume device
  for file in "$known"/*.removed; do
    volume=$(basename "$file" .removed)
    [[ -e $file ]] || continue
    rm "$file"
    [[ ! -e $known/$volume.doomed ]] || continue
    device=$(grep -lF "$POOL/$volume.img (deleted)" /sys/block/loop*/loop/backing_file | cut -d/ -f4)
    [[ -n $device ]] || { echo "the only copy of $volume was dropped" >&2 && return 1; }
    findmnt -rno TARGET --source "/dev/$device" | tac | xargs -r umount
    cp --sparse=always "/dev/$device" "$POOL/$volume.img"
    rm "$known/$volume.moved"
  done
}

power_off() {
  agent_kill
  make_room
  save_only_copies
  await release_under "$SANDBOX"
  await release_under "$disk"
}

move_reboot() {
  power_off
  trust_start
}

move_restore() {
  local parts=(records database both both)
  ((backups > 0)) || return 0
  make_room
  if ((RANDOM % 2)); then power_off; else agent_kill; fi
  state_restore "$SANDBOX/backup/$((RANDOM % backups))" "${parts[RANDOM % 4]}"
  trust_start
}

move_lose_all() {
  power_off
  rm -rf "$STATE"
  trust_start
  move_recover
}

move_remove() {
  pick_image && is_mounted_and_ready || return 0
  touch "$known/$volume".{removed,moved}
  rm "$image"
}

move_hide() {
  pick_image || return 0
  touch "$known/$volume.moved"
  mv "$image" "$disk/hidden.$volume"
}

move_swap() {
  local volume image one
  pick_image || return 0
  one=$volume
  name=$(tr abc bca <<<"$name")
  pick_image && mv "$image" "$POOL/swapping" 2>/dev/null || return 0
  mv "$POOL/$one.img" "$image" && mv "$POOL/swapping" "$POOL/$one.img"
  touch "$known"/{"$one","$volume"}.moved
}

move_cut_short() {
  pick_image && truncate -s 8M "$image" || return 0
  touch "$known/$volume".{doomed,moved}
}

move_shut_down() {
  pick_image && mountpoint -q "$SANDBOX/$name" || return 0
  xfs_io -x -c shutdown "$SANDBOX/$name" 2>/dev/null || true
}

move_fill() {
  local size
  [[ ! -e $disk/filler.large ]] || { make_room && return; }
  fallocate -l "$(($(df --output=avail -B1 "$disk" | tail -n 1) - (2 << 20)))" "$disk/filler.large" || true
  for size in 64k 4k; do
    dd if=/dev/zero of="$disk/filler.$size" bs=$size status=none || true
  done 2>/dev/null
}

# It tries to take every volume for itself, and to delete it.
move_second_agent() (
  STATE=$SANDBOX/second ORLOP_SOCKET=$SANDBOX_ROOT/second.sock
  trust_start
  echo "$AGENT_PID" >"$SANDBOX_ROOT/second.pid"
  try recover || true
  for claim in $(orlop get pvc -o name); do
    try set "${claim#*/}" --reclaim delete || true
    try delete "$claim" || true
  done
  agent_kill
  rm -r "$SANDBOX_ROOT/second.pid" "$STATE"
)

# Each claim that is Ready has its own storage, and at its path its own data, and takes writes.
ready_is_true() {
  local claim
  for claim in a b c; do
    look "$claim"
    [[ $state == Ready ]] || continue
    echo "checking $claim: $volume $path"
    [[ -e $(storage_of "$volume") && ! -e $known/$volume.moved ]] || return
    [[ -z $path ]] || mountpoint -q "$path" || return
    [[ -z $path || ! -e $known/$volume.written ]] || equals "$(cat "$path/name")" "$volume" || return
    [[ -z $path ]] || touch -c "$path/name" "$path" || return
  done
}

# Read without the agent, and wherever the storage has come to lie.
all_data_is_there() {
  local file volume found=
  for file in "$POOL"/*.img "$disk"/hidden.*; do
    [[ -e $file ]] || continue
    e2fsck -y -E journal_only "$file" &>/dev/null || true
    found+=$(debugfs -R 'cat name' "$file" 2>/dev/null)
  done
  found+=$(cat "$POOL-dir"/*.dir/name 2>/dev/null) || true
  for file in "$known"/*.written; do
    volume=$(basename "$file" .written)
    [[ -e $file && ! -e $known/$volume.doomed ]] || continue
    [[ $found == *"$volume"* ]] || { echo "the data of $volume is gone" >&2 && return 1; }
    checked=$((checked + 1))
  done
}

sequence() {
  local names=(a b c) name move backups=0
  RANDOM=$1
  echo "seed $1" >"$SANDBOX_ROOT/story"
  mkdir "$known"
  trust_start
  try apply -f "$SANDBOX_ROOT/classes.yaml"
  for name in a b; do
    move_create
  done
  for _ in {1..10}; do
    name=${names[RANDOM % 5 % 3]} move=${moves[RANDOM % ${#moves[@]}]}
    echo "== $move $name" >>"$SANDBOX_ROOT/story"
    "move_$move"
    AWAIT_SECONDS=10 await ready_is_true
  done
  power_off
  all_data_is_there
  chattr -i "$SANDBOX"/[abc] 2>/dev/null || true
  rm -rf "${disk:?}"/* "$SANDBOX"/{[abc],backup} "$known"
  : >"$LOG"
}

@test "no mix of commands and interference destroys data, or shows a broken volume as Ready" {
  disk=$SANDBOX_ROOT/shared known=$SANDBOX_ROOT/known checked=0
  small_disk "$disk" 400M mkfs.xfs -q
  STATE=$disk/state POOL=$disk/pool
  for class in 'small fsType: ext4' 'thin fsType: ext4, thin: "true"' 'folder type: dir'; do
    echo "--- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ${class%% *}},
      provisioner: csi.orlop.io, allowVolumeExpansion: true, parameters: {${class#* }}}"
  done >"$SANDBOX_ROOT/classes.yaml"
  # bats traces each command, which takes longer than most of them do.
  trap - DEBUG
  for ((seed = ${FIRST_SEED:-1}; seed < ${FIRST_SEED:-1} + ${SEQUENCES:-15}; seed++)); do
    sequence "$seed"
  done
  echo "# ${SEQUENCES:-15} sequences, after which $checked volumes had their data" >&3
  ((checked > 0))
}
