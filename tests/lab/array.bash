# shellcheck shell=bash
# The example plugin `array` and its server. Source this after sandbox.bash. It needs the targets
# fake-array and orlop_plugin_array, and nbdfuse.
#
#   sandbox_begin && array_start
#   agent_start "${ARRAY_OPTIONS[@]}"      any number of agents; a class needs type=array
#   array_holders DISK                     a disk's name is its volume's handle
#   array_fault no-fence; array_mend no-fence
#   array_end && sandbox_end               in the teardown, once the agents have stopped
#
# The faults, in which WORD is publish, unpublish, fence or use, or else GET, PUT (create), PATCH
# (expand, relabel, modify, revert) or DELETE:
#
#   hold-WORD       such requests wait, and are carried out once it is mended, however late
#   lose-WORD       they are carried out, and never answered
#   busy, gateway   the API answers 503; or 404, as a gateway in front of it might
#   preparing       a new disk stays 40% ready, which `create` and `restore` report as progress
#   no-fence        fence is ORLOP_UNSUPPORTED
#   fail-fence      fence is ORLOP_TRANSIENT
#   pretend-fence   fence succeeds, but connections that are open go on working
#   reuse-exports   a fenced connection works again once its node is published to again
#   lax-publish     publish gives a disk to any number of nodes

ARRAY_TOKEN=open-sesame-4711
ARRAY_PLUGIN=$ORLOP_BUILD/tests/plugins/array/array.so

array_is_possible() {
  [[ -e /dev/fuse ]] && command -v nbdfuse >/dev/null
}

# array_start: sets ARRAY (its folder), ARRAY_URL, and ARRAY_OPTIONS for orlopd.
array_start() {
  ARRAY=$SANDBOX_ROOT/array
  mkdir "$ARRAY"
  fake-array "$ARRAY" "$ARRAY_TOKEN" 3>&- &
  ARRAY_PID=$!
  await test -s "$ARRAY/url"
  ARRAY_URL=$(<"$ARRAY/url")
  # shellcheck disable=SC2034 # for the tests
  ARRAY_OPTIONS=(--set "plugin_dirs=${ARRAY_PLUGIN%/*}:$ORLOP_BUILD/lib/orlop"
    --set "plugins.array.url=$ARRAY_URL" --set "plugins.array.token=$ARRAY_TOKEN")
}

# array_config: the plugin's settings, for a configuration file.
array_config() {
  echo "plugins = { array = { url = \"$ARRAY_URL\"; token = \"$ARRAY_TOKEN\"; }; };"
}

# array_api PATH [CURL-OPTION...]: sdk/examples/README.md lists the requests.
array_api() {
  curl -sS --fail-with-body --max-time 60 --noproxy '*' \
    --oauth2-bearer "$(cat "$ARRAY/demand" 2>/dev/null || echo "$ARRAY_TOKEN")" "$ARRAY_URL$1" "${@:2}"
}

# array_disks: their names, one a line.
array_disks() {
  array_api /disks | jq -r '.[].name'
}

# array_disk DISK JQ-FILTER: such as .bytes, .iops, .used, .label or .hosts.NODE.connections.
array_disk() {
  array_api "/disks/$1" | jq -r "$2"
}

# array_holders DISK: the nodes that it is published to, sorted, on one line.
array_holders() {
  array_disk "$1" '.hosts | keys | join(" ")'
}

# array_file DISK: the path of the file that has its bytes. A write has landed once it is there.
array_file() {
  echo "$ARRAY/disks/$1"
}

# array_requests: those so far, as "METHOD PATH NODE|- STATUS|held".
array_requests() {
  cat "$ARRAY/requests"
}

# array_demand [TOKEN]: only this token may now create, change, publish, fence or destroy a disk.
# That of the settings still reads. With none, all is as at first.
array_demand() {
  if (($#)); then
    printf %s "$1" >"$ARRAY/demand.new" && mv "$ARRAY/demand.new" "$ARRAY/demand"
  else
    rm -f "$ARRAY/demand"
  fi
}

array_fault() {
  touch "$ARRAY/$1"
}

array_mend() {
  rm "$ARRAY/$1"
}

# array_clients: the ids of the nbdfuse processes whose mount points lie in the sandbox.
array_clients() {
  pgrep -f "^nbdfuse .* $SANDBOX_ROOT/" || true
}

# array_devices: the loop devices that lie on those.
array_devices() {
  grep -l "^$SANDBOX_ROOT/.*/array-[0-9a-f]\{16\}\." /sys/block/loop*/loop/backing_file 2>/dev/null |
    sed 's|/sys/block/\([^/]*\)/.*|/dev/\1|' || true
}

# array_is_detached: no node has a device, a process or a mount for any disk.
array_is_detached() {
  [[ -z $(array_devices) && -z $(array_clients) ]] &&
    not grep -E " $SANDBOX_ROOT/.* - fuse(\.nbdfuse)? " /proc/self/mountinfo
}

# array_release: unmounts and detaches every disk on every node, as a reboot would.
array_release() {
  local device target pid
  for device in $(array_devices); do
    while read -r target; do
      fsfreeze --unfreeze "$target" || true
      umount "$target" || true
    done < <(findmnt --list --noheadings --output TARGET --source "$device" | tac)
    losetup --detach "$device" || true
  done 2>/dev/null
  for pid in $(array_clients); do kill -KILL "$pid" 2>/dev/null || true; done
  while read -r target; do
    umount --no-canonicalize --internal-only "$target" || true
  done < <(awk -v root="$SANDBOX_ROOT/" 'index($2, root) == 1 && $3 ~ /^fuse/ { print $2 }' /proc/mounts)
  array_is_detached
}

# array_end: works after a failure too, and if array_start was never called.
array_end() {
  [[ -n ${ARRAY_PID:-} ]] || return 0
  local status=0
  kill -CONT "$ARRAY_PID" 2>/dev/null || true
  AWAIT_SECONDS=20 await array_release || status=1
  kill -KILL "$ARRAY_PID" 2>/dev/null || true
  wait "$ARRAY_PID" 2>/dev/null || true
  ARRAY_PID=
  return "$status"
}
