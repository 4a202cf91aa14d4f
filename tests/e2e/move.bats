#!/usr/bin/env bats
# orlop move on a host.
# shellcheck disable=SC2030,SC2031 # each test has its own background jobs

# shellcheck source=tests/e2e/lib/transfer.bash
source "$BATS_TEST_DIRNAME/lib/transfer.bash"

setup() {
  test_begin 4G mkfs.xfs -q
  faulty_start
  make_class small fsType=ext4
  make_class other fsType=ext4 thin=true
  make_class folder type=dir
}

teardown() {
  local pid
  [[ -z ${ORLOP_FAULTS:-} ]] || mend
  for pid in ${mover:-} ${holder:-}; do { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true; done
  test_end
}

# small_db [CLASS]
small_db() {
  orlop create db --class "${1:-small}" --size 64Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db" 2
  OLD=$(field pvc db .spec.volumeName)
}

hold() {
  sleep inf 5<"$SANDBOX/db/data" 3>&- &
  holder=$!
  await equals_output "$SANDBOX/db/data" readlink "/proc/$holder/fd/5"
}

let_go() {
  kill "$holder"
  wait "$holder" || true
  holder=
}

# start_move OPTION...: returns once it has copied ahead, and waits for the holder.
start_move() {
  orlop move db "$@" >"$SANDBOX_ROOT/move" 2>&1 3>&- &
  mover=$!
  await grep 'must be idle' "$SANDBOX_ROOT/move"
}

end_move() {
  wait "$mover" || not cat "$SANDBOX_ROOT/move"
  mover=
}

is_unmoved() {
  await only_volumes 1
  field_is pvc db .spec.volumeName "$OLD"
  await data_intact "$SANDBOX/db"
}

# with_rsync SCRIPT: from now on, it runs after rsync, with the target in $target.
with_rsync() {
  mkdir -p "$SANDBOX_ROOT/bin"
  # shellcheck disable=SC2016 # for the script
  printf '#!/bin/bash\n%s "$@" || exit\ntarget=${*: -1}\n%s\n' "$(PATH=/usr/bin command -v rsync)" "$1" \
    >"$SANDBOX_ROOT/bin/rsync"
  chmod +x "$SANDBOX_ROOT/bin/rsync"
  PATH=$SANDBOX_ROOT/bin:$PATH
}

settled_for_two_seconds() {
  (($(date +%s) > $(stat -c %Z "$1") + 2))
}

@test "every kind of file is kept, across filesystems and forms" {
  make_class butter fsType=btrfs
  orlop create db --size 320Mi --mount "$SANDBOX/db"
  odd_files "$SANDBOX/db"
  fingerprint "$SANDBOX/db" >"$SANDBOX/files"
  local class
  for class in small butter folder standard; do
    run -0 orlop move db --class "$class"
    says "db moved to the class $class: 320Mi, mounted at $SANDBOX/db"
    same_files "$SANDBOX/db" "$SANDBOX/files"
    only_volumes 1
  done
  equals "$(findmnt -no FSTYPE "$SANDBOX/db")" xfs
}

@test "the claim keeps its name, mount and settings, and is then like any other" {
  orlop create db --size 400Mi --mount "$SANDBOX/db" --owner 1000 --mode 0700 --limit 2Gi
  orlop set db --protect on --reclaim retain
  patch_claim db '{"metadata": {"labels": {"app": "shop"}, "annotations": {"note": "mine"}}}'
  orlop snapshot db first
  write_data "$SANDBOX/db"
  chmod 750 "$SANDBOX/db"
  local settings='[.metadata.labels, (.metadata.annotations | with_entries(select(.key |
    test("^(orlop|note)") and . != "orlop.io/mount-mode")) | to_entries | sort)] | tojson' before
  before=$(field pvc db "$settings")
  orlop move db --size 320Mi
  field_is pvc db "$settings" "$before"
  field_is pvc db .status.capacity.storage 320Mi
  equals "$(stat -c '%u %a' "$SANDBOX/db")" '1000 750'
  equals "$(orlop get pv -o json | jq -r '.items[].spec.persistentVolumeReclaimPolicy')" Retain
  has_event Moved
  orlop create earlier --from-snapshot first
  orlop delete pvc earlier
  orlop grow db 500Mi
  agent_stop
  rm -r "$STATE/plugins/embedded"
  faulty_start
  orlop recover
  field_is pvc db '.metadata.annotations["orlop.io/grow-limit"]' 2Gi
  data_intact "$SANDBOX/db"
}

@test "the mount point is never given up, so that nothing can write beneath it" {
  orlop create db --class small --size 32Mi --mount "$SANDBOX/above/db"
  touch -d @1000 "$SANDBOX/above"
  orlop move db --class other
  equals "$(stat -c %Y "$SANDBOX/above")" 1000
}

@test "what cannot be done is refused before anything is copied" {
  small_db
  write_data "$SANDBOX/db" 30
  run -1 orlop move db --size 16Mi
  says '30Mi of data do not fit into a volume of 16Mi'
  run -1 orlop move db --size 128Mi
  says 'orlop grow db 128Mi'
  run -1 orlop move db --class smal
  says 'there is no storage class "smal"'
  run -1 orlop move db --class standard --size 1Ti
  says 'free, and the volume needs 1Ti'
  run -2 orlop move db
  run -0 orlop move db --class small
  says 'has that class and size already'
  PATH=$ORLOP_BUILD/bin run -1 orlop move db --class other
  says 'install the package rsync'
  patch_claim db '{"metadata": {"finalizers": ["example.com/keep", "kubernetes.io/pvc-protection"]}}'
  run -1 orlop move db --class other
  says 'the finalizer example.com/keep'
  is_unmoved
}

@test "a busy volume is named, and never forced" {
  small_db
  hold
  run -1 orlop move db --class other --timeout 1s
  says "db is busy: it is held by sleep (pid $holder)"
  is_unmoved
}

@test "a container that has the volume is noticed, also that of a folder" {
  local class
  for class in small folder; do
    small_db "$class"
    mkdir -p "$SANDBOX_ROOT/inside"
    unshare --mount --propagation private sh -c \
      "mount --bind $SANDBOX/db $SANDBOX_ROOT/inside && exec sleep inf" 3>&- &
    holder=$!
    await grep inside "/proc/$holder/mountinfo"
    run -1 orlop move db --class other --timeout 1s
    says 'db is busy'
    says "$holder"
    let_go
    is_unmoved
    orlop delete pvc db
  done
}

@test "it copies ahead, and the last pass takes only what has changed, however well that hides" {
  small_db
  echo one >"$SANDBOX/db/sly" && echo two >"$SANDBOX/db/gone"
  mkdir "$SANDBOX"/db/{a,b} && echo a >"$SANDBOX/db/a/file" && echo b >"$SANDBOX/db/b/file"
  touch -r "$SANDBOX/db/a/file" "$SANDBOX/db/b/file"
  await settled_for_two_seconds "$SANDBOX/db/b/file"
  hold
  start_move --class other
  local copy
  copy=$(stat -c '%i %w' "$STATE"/plugins/transfer/*/target/data)
  data_intact "$STATE"/plugins/transfer/*/target
  touch -r "$SANDBOX/db/sly" "$SANDBOX/time"
  echo ONE >"$SANDBOX/db/sly" && touch -r "$SANDBOX/time" "$SANDBOX/db/sly"
  mv "$SANDBOX"/db/{a,c} && mv "$SANDBOX"/db/{b,a} && mv "$SANDBOX"/db/{c,b}
  rm "$SANDBOX/db/gone" && echo new >"$SANDBOX/db/new"
  orlop set db --limit 1Gi
  fingerprint "$SANDBOX/db" >"$SANDBOX/files"
  let_go
  end_move
  same_files "$SANDBOX/db" "$SANDBOX/files"
  equals "$(stat -c '%i %w' "$SANDBOX/db/data")" "$copy"
  field_is pvc db '.metadata.annotations["orlop.io/grow-limit"]' 1Gi
}

@test "a volume that grows meanwhile is followed" {
  orlop create db --size 320Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db"
  hold
  start_move --class small
  orlop grow db 500Mi
  fill bytes "$SANDBOX/db/more" 330Mi
  let_go
  end_move
  field_is pvc db .status.capacity.storage 500Mi
  fill check "$SANDBOX/db/more" 330Mi
}

@test "a volume that outgrows the new one during a pass is followed" {
  small_db folder
  with_rsync "[[ -e $SANDBOX_ROOT/grown ]] || { touch $SANDBOX_ROOT/grown; export PATH='$PATH' ORLOP_SOCKET=$ORLOP_SOCKET
    orlop grow db 128Mi && fill bytes $SANDBOX/db/more 70Mi && echo 'file has vanished: x' >&2 && exec rsync \"\$@\"; }"
  orlop move db --class other
  field_is pvc db .status.capacity.storage 128Mi
  fill check "$SANDBOX/db/more" 70Mi
}

@test "more files than the new volume has inodes are refused first, or get a larger one" {
  orlop create db --class folder --size 32Mi --mount "$SANDBOX/db"
  (cd "$SANDBOX/db" && seq 8300 | xargs touch)
  run -1 orlop move db --class other --size 32Mi
  says '8301 files do not fit into a volume of 32Mi'
  orlop export db | orlop import copy --class other
  run -0 orlop move db --class other
  says 'its data needs more than 32Mi here'
}

@test "a copy that differs is found, and the old volume stays" {
  small_db
  setfattr -n user.key -v value "$SANDBOX/db/data"
  local damage
  # shellcheck disable=SC2016 # for the script
  for damage in 'content:printf 12345678 | dd of=data conv=notrunc; touch -r ../source/data data' \
    'extended attributes:setfattr -n user.key -v other data' 'owner:chown 1 data' \
    'was not copied:rm data; touch -r ../source .' 'which the volume has not:touch more; touch -r ../source .'; do
    with_rsync 'cd "$target"; '"${damage#*:}"
    run -1 orlop move db --class other
    says "${damage%%:*}"
    says 'db is not moved'
    is_unmoved
  done
}

@test "a move that is interrupted gives the volume back, in the last pass too" {
  small_db
  hold
  start_move --class other
  run -1 orlop move db --class folder
  says 'another import or move is making that claim'
  kill -TERM "$mover"
  wait "$mover" || true
  let_go
  is_unmoved

  with_rsync "[[ -e $SANDBOX/db/data ]] || { touch $SANDBOX_ROOT/last; exec sleep inf; }"
  orlop move db --class other 3>&- &
  mover=$!
  await test -e "$SANDBOX_ROOT/last"
  not touch "$SANDBOX/db/lost"
  run -1 orlop export db --no-snapshot -o /dev/null
  says 'db is in use'
  kill -KILL "$mover"
  is_unmoved

  rm "$SANDBOX_ROOT/last"
  orlop move db --class other 2>"$SANDBOX_ROOT/move" 3>&- &
  mover=$!
  await test -e "$SANDBOX_ROOT/last"
  agent_stop
  await grep 'orlopd has stopped' "$SANDBOX_ROOT/move"
  faulty_start
  is_unmoved
}

@test "a claim that is deleted meanwhile is not brought back" {
  small_db
  hold
  start_move --class other
  orlop delete pvc db --no-wait
  let_go
  not wait "$mover"
  await all_gone
}

@test "the old storage goes only once the new is the claim's, and a stuck move is reported" {
  small_db
  fault destroy.before final "$OLD"
  run -1 orlop move db --class other --timeout 1s
  says 'the new claim is in place, and the old volume is being deleted'
  data_intact "$SANDBOX/db"
  field_is pvc db .spec.storageClassName other
  run orlop doctor
  says 'the import or move of default/db is not finished'
  mend
  await only_volumes 1
}

@test "state from a backup that was made during a move destroys nothing" {
  small_db
  hold
  start_move --class other
  tar -C "$STATE" -cf "$SANDBOX/state.tar" --exclude mount --exclude 'target/*' --exclude 'source/*' \
    volumes plugins/transfer
  let_go
  end_move
  reboot_host
  rm -r "$STATE"/{volumes,plugins/transfer,plugins/embedded}
  tar -C "$STATE" -xf "$SANDBOX/state.tar"
  faulty_start
  await equals_output "" ls "$STATE/plugins/transfer"
  orlop recover
  orlop mount db "$SANDBOX/found"
  data_intact "$SANDBOX/found"
}

@test "a journal of a newer orlop is left alone" {
  agent_stop
  local folder=$STATE/plugins/transfer/00000000-0000-0000-0000-000000000000
  mkdir "$folder"
  echo '{"version": 2}' >"$folder/journal.json"
  faulty_start
  run -1 orlop doctor
  says 'of a newer orlop'
  [[ -e $folder/journal.json ]]
}

@test "a raw volume moves, with what is written and discarded meanwhile" {
  claim db 64Mi '.spec += {storageClassName: "other", volumeMode: "Block"}' | orlop apply -f -
  orlop mount db "$SANDBOX/db"
  dd if=/dev/urandom of="$SANDBOX/db" bs=1M count=9 seek=3 conv=fsync status=none
  run -1 orlop move db --size 32Mi
  says 'a raw volume cannot be made smaller'
  sleep inf 5<"$SANDBOX/db" 3>&- &
  holder=$!
  await equals_output "$SANDBOX/db" readlink "/proc/$holder/fd/5"
  start_move --class small
  dd if=/dev/urandom of="$SANDBOX/db" bs=512 count=3 seek=131069 conv=fsync status=none
  blkdiscard --offset 4M --length 4M "$SANDBOX/db"
  cp "$SANDBOX/db" "$SANDBOX/expected"
  let_go
  end_move
  cmp "$SANDBOX/db" "$SANDBOX/expected"
  only_volumes 1
}

@test "a raw volume is not moved to sectors of another size, and an import of it warns" {
  pool_on btrfs 300M
  agent_stop
  faulty_start --set plugins.second.plugin=loop --set "plugins.second.pool_dir=$POOL"
  make_class first pool=loop
  make_class second pool=second
  claim db 8Mi '.spec += {storageClassName: "first", volumeMode: "Block"}' | orlop apply -f -
  run -1 orlop move db --class second
  says "its sectors have 512 bytes, and the new volume's 4096"
  run -0 bash -c 'orlop export db | orlop import copy --class second'
  says 'warning: its sectors have 512 bytes'
}

@test "a disk that was adopted is left as it is" {
  new_disk outside 64M
  orlop create db --device "$DISK" --format --fs-type ext4 --mount "$SANDBOX/db"
  write_data "$SANDBOX/db"
  run -0 orlop move db --class small
  says 'left as it is, in the PersistentVolume default.db'
  data_intact "$SANDBOX/db"
  orlop create former --volume default.db --mount "$SANDBOX/former"
  data_intact "$SANDBOX/former"
}
