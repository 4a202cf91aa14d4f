#!/usr/bin/env bats
# The nfs plugin against the kernel's NFS server, which runs in the guest and has only its loopback.

load ../e2e/lib/backends

EXPORT=/run/nfs-export

setup_file() {
  command -v rpc.nfsd >/dev/null || skip "needs nfs-kernel-server"
  modprobe -a nfsd nfsv4
  mkdir "$EXPORT"
  mount -t tmpfs -o size=256m none "$EXPORT"
  mount -t tmpfs none /var/lib/nfs
  touch /var/lib/nfs/etab
  mount -t nfsd none /proc/fs/nfsd
  share
  rpc.mountd --foreground --no-nfs-version 3 >/run/mountd.log 2>&1 3>&- &
  export MOUNTD=$!
  echo "-3 +4" >/proc/fs/nfsd/versions
  echo "tcp 2049" >/proc/fs/nfsd/portlist
  echo 4 >/proc/fs/nfsd/threads
}

teardown_file() {
  [[ -n ${MOUNTD:-} ]] || return 0
  echo 0 >/proc/fs/nfsd/threads
  exportfs -au
  kill "$MOUNTD"
  await umount /proc/fs/nfsd
  umount --lazy /var/lib/nfs "$EXPORT"
}

share() {
  exportfs -i -o rw,fsid=0,no_subtree_check,no_root_squash "127.0.0.0/8:$EXPORT"
}

setup() {
  test_begin 256M
  POOL=$EXPORT/$BATS_TEST_NUMBER
  mkdir "$POOL"
  NFS=(--set plugins.nfs.server=127.0.0.1 --set "plugins.nfs.path=/$BATS_TEST_NUMBER"
    --set health_interval=1s)
  OTHER_PID=
}

teardown() {
  server_returns
  [[ -z $OTHER_PID ]] || { kill "$OTHER_PID" && wait "$OTHER_PID"; } || true
  test_end
}

# The server gives no answer at all, as when its cable is pulled.
server_leaves() {
  ip link set lo down
}

# The reset spares the wait for TCP's next retransmission.
server_returns() {
  ip link set lo up
  ss --kill state established sport = 2049 >/dev/null
}

# verdict_is CLAIM REASON|null
verdict_is() {
  equals "$(volume_field "$1" .health.reason)" "$2"
}

# The agent's threads that wait in the kernel's RPC client.
stuck_calls() {
  grep -l 'rpc_\|nfs' "/proc/$AGENT_PID"/task/*/stack 2>/dev/null | wc -l
}

threads_at_most() {
  local threads=("/proc/$AGENT_PID"/task/*)
  at_least "$1" "${#threads[@]}"
}

measured() {
  api /orlop/v1/usage | jq -r '[.items[] | select(.usedBytes != null) | .claim] | sort | join(" ")'
}

@test "nfs keeps the contract of a volume plugin" {
  contract optional/nfs.so set:server=127.0.0.1 "set:path=/$BATS_TEST_NUMBER"
  equals "$(ls "$POOL")" ""
}

@test "two hosts write to one volume, which is recovered, grown, and deleted without a trace" {
  agent_start "${NFS[@]}"
  run_example nfs
  findmnt -no OPTIONS "$SANDBOX/shared" | grep -q 'vers=4\.2.*,hard,'
  equals "$(volume_field shared .sizeEnforced)" false
  equals "$(ls -A "$SANDBOX/shared")" ""
  local folder
  folder=$(echo "$POOL"/*.volume)
  orlop unmount shared

  # It shares no cache with the first, as on another host.
  local other=$SANDBOX_ROOT/other.sock
  orlopd -c /dev/null --state-dir "$SANDBOX/other" --socket "$other" "${NFS[@]}" \
    --set plugins.nfs.options=nosharecache,noatime >>"$LOG" 2>&1 3>&- &
  OTHER_PID=$!
  ORLOP_SOCKET=$other await api /readyz
  ORLOP_SOCKET=$other orlop recover
  ORLOP_SOCKET=$other field_is pvc shared .status.capacity.storage 32Mi
  ORLOP_SOCKET=$other orlop mount shared "$SANDBOX/second"
  orlop mount shared "$SANDBOX/shared"
  echo one >>"$SANDBOX/shared/log"
  echo two >>"$SANDBOX/second/log"
  echo three >>"$SANDBOX/shared/log"
  equals "$(xargs <"$SANDBOX/second/log")" "one two three"

  mkdir -p "$POOL/foreign" "$SANDBOX/shared/a/b"
  touch "$POOL/foreign/keep" "$SANDBOX/keep"
  ln -s ../../../foreign "$SANDBOX/shared/a/beside"
  ln -s "$SANDBOX" "$SANDBOX/shared/a/b/outside"
  orlop unmount shared
  orlop delete pvc shared
  [[ ! -e $folder && -e $POOL/foreign/keep && -e $SANDBOX/keep ]]

  ORLOP_SOCKET=$other await verdict_is shared StorageGone
  ORLOP_SOCKET=$other orlop unmount shared
  agent_stop
  equals "$(mounts_under "$STATE")" ""
}

@test "what another agent left half made or half deleted is finished" {
  agent_start "${NFS[@]}" "$(csi_option)"
  mkdir "$POOL/half.volume"
  echo $((8 * MIB)) >"$POOL/half.volume/size"
  local id
  id=$(csi_create half 8 '{"type": "nfs"}' mount)
  [[ -d $POOL/half.volume/data ]]
  rmdir "$POOL/half.volume/data"
  csi_with DeleteVolume "\"volume_id\": \"$id\""
  csi_with DeleteVolume "\"volume_id\": \"$id\""
  equals "$(ls "$POOL")" ""
}

@test "a server that is away holds up only its own volumes" {
  # With no cache of attributes, a stat() hangs at once, as it otherwise would after a minute.
  local uncached=("${NFS[@]}" --set plugins.nfs.options=actimeo=0)
  # No check runs in the first part, so the statistics meet the silence unwarned.
  agent_start "${uncached[@]}" --set health_interval=1h --set plugins.nfs.timeout=2s
  make_class nfs type=nfs
  make_class dir type=dir
  local name
  for name in a b c; do orlop create "$name" --class nfs --size 8Mi --mount "$SANDBOX/$name"; done
  orlop create near --class dir --size 8Mi --mount "$SANDBOX/near"
  write_data "$SANDBOX/a" 1
  await equals_output "a b c near" measured

  server_leaves
  write_data "$SANDBOX/c" 1 3>&- &
  local writer=$!
  for _ in 1 2 3; do
    equals "$(measured)" near
    api /metrics >/dev/null
    run orlop get pools
    says "does not answer"
    run ! orlop doctor
    says "127.0.0.1:/$BATS_TEST_NUMBER does not answer"
  done
  # One statfs, and the plugin's own question.
  equals "$(stuck_calls)" 2
  orlop grow near 16Mi
  orlop create more --class dir --size 8Mi --mount "$SANDBOX/more"
  # The statfs that is stuck holds the staging mount of the first.
  for name in a b; do orlop unmount "$name"; done
  await equals_output 2 grep -c '\.volume/' /proc/self/mountinfo
  await threads_at_most 8
  agent_stop

  agent_start "${uncached[@]}" --set plugins.nfs.timeout=2s
  await verdict_is c PoolUnavailable
  verdict_is near null
  await equals_output "more near" measured
  equals "$(stuck_calls)" 1

  server_returns
  await verdict_is c null
  wait "$writer"
  data_intact "$SANDBOX/c"
  orlop mount a "$SANDBOX/a"
  data_intact "$SANDBOX/a"
  await equals_output "a c more near" measured
}

@test "a stale handle shows in its volume's health, and does not keep it mounted" {
  agent_start "${NFS[@]}"
  make_class nfs type=nfs
  orlop create stale --class nfs --size 8Mi --mount "$SANDBOX/stale"
  local folder
  folder=$(echo "$POOL"/*.volume)
  orlop create sound --class nfs --size 8Mi --mount "$SANDBOX/sound"

  # As when the server's administrator restores it from a backup.
  mkdir "$folder/restored"
  echo restored >"$folder/restored/file"
  mv -T "$folder/restored" "$folder/data"
  await verdict_is stale StaleHandle
  run ! ls "$SANDBOX/stale"
  verdict_is sound null
  orlop unmount stale
  orlop mount stale "$SANDBOX/stale"
  equals "$(cat "$SANDBOX/stale/file")" restored

  # The whole export goes stale, and comes back without its disk.
  mv "$POOL" "$POOL.kept"
  cp -a "$POOL.kept" "$POOL.copy"
  rm -r "$POOL.kept"
  mkdir "$POOL"
  await has_event VolumeUnhealthy "the pool is missing"
  orlop unmount stale
  mv -T "$POOL.copy" "$POOL"
  await verdict_is sound StaleHandle
  await verdict_is stale null
  orlop mount stale "$SANDBOX/stale"
  equals "$(cat "$SANDBOX/stale/file")" restored

  # Staged anew, the volume no longer matches its consumer's stale mount.
  local stage
  stage=$STATE/volumes/$(field pvc sound .spec.volumeName)/mount
  umount "$stage"
  await mountpoint "$stage"
  verdict_is sound StaleHandle
  agent_stop
  run ! grep "default/sound: VolumeHealthy" "$LOG"
  agent_start "${NFS[@]}"
  await progress_says sound "something else is mounted"
  orlop unmount sound
  run ! grep -F "$SANDBOX/sound" /proc/self/mountinfo
}

@test "an agent that has no volume mounted stops and starts while the server is away" {
  agent_start "${NFS[@]}" --set health_interval=1h
  make_class nfs type=nfs
  orlop create idle --class nfs --size 8Mi
  server_leaves
  kill "$AGENT_PID"
  AWAIT_SECONDS=15 await not test -e "/proc/$AGENT_PID"
  agent_start "${NFS[@]}" --set plugins.nfs.timeout=2s
  await verdict_is idle PoolUnavailable
  server_returns
  await verdict_is idle null
}

@test "settings that cannot work are refused, each with its cause" {
  run ! orlopd -c /dev/null --check-config "${NFS[@]}" --set plugins.nfs.server=127.0.0.1:/
  says "with no path"
  agent_start "${NFS[@]}" --set plugins.typo.plugin=nfs --set plugins.typo.server=127.0.0.1 \
    --set plugins.typo.path=/missing
  run ! orlop doctor
  says "cannot mount 127.0.0.1:/missing: No such file or directory; check that the server exports"

  make_class nfs type=nfs
  orlop create data --class nfs --size 8Mi --mount "$SANDBOX/data"
  agent_stop
  agent_start "${NFS[@]}" --set plugins.nfs.path=/
  await has_event VolumeUnhealthy "are still mounted, and the settings now name 127.0.0.1:/"
}
