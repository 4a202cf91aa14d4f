#!/usr/bin/env bats
# Debian's dockerd, docker-compose and Podman, set up by the shipped files. They run in a "machine":
# mount, network and PID namespaces with a /run and an /etc/containers of their own. It sees the
# agent's mounts, and ending its first process is a power cut to all that runs there.

load ../e2e/lib/common
load ../e2e/lib/faults

setup_file() {
  ((EUID == 0)) || skip "needs root"
  ENGINES=$("$ORLOP_SOURCE/tests/lab/engines")
  export ENGINES IMAGE=$BATS_FILE_TMPDIR/busybox.tar
  local root=$BATS_FILE_TMPDIR/image name
  mkdir -p "$root"/{bin,seeded}
  cp "$(command -v busybox)" "$root/bin"
  for name in sh cat date dd sleep touch true; do
    ln -s busybox "$root/bin/$name"
  done
  echo 'from the image' >"$root/seeded/word"
  tar -C "$root" -cf "$IMAGE" .
}

setup() {
  test_begin 8G
  machine=
  CGROUP=${SANDBOX_ROOT##*/}
  mount --make-shared "$SANDBOX"
  mkdir -p "$SANDBOX_ROOT"/{containers/containers.conf.d,home}
  cp "$ORLOP_SOURCE/etc/conf.d/docker-podman.toml" \
    "$SANDBOX_ROOT/containers/containers.conf.d/orlop.conf"
  echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$SANDBOX_ROOT/containers/policy.json"
  echo '{}' >"$SANDBOX_ROOT/daemon.json"
  sed "s|/run/|$SANDBOX_ROOT/run/|" "$ORLOP_SOURCE/etc/conf.d/docker.conf.example" \
    >"$SANDBOX_ROOT/orlop.conf"
  start
  power_on
}

teardown() {
  [[ -n ${SANDBOX_ROOT:-} ]] || return 0
  [[ -n ${BATS_TEST_COMPLETED:-} ]] || tail -n 20 "$SANDBOX_ROOT/dockerd.log" || true
  power_off
  await find /sys/fs/cgroup -depth -type d -path "*/$CGROUP*" -delete
  test_end
}

start() {
  agent_start -c "$SANDBOX_ROOT/orlop.conf"
}

power_on() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount --propagation slave --net --pid --fork --kill-child --mount-proc bash -ec '
    mount -t tmpfs run /run
    mkdir -p /run/docker/plugins /run/orlop "$0/upper/etc/containers" "$0/work"
    for folder in /run/docker/plugins /run/orlop; do mount --bind "$0$folder" "$folder"; done
    mount -t overlay etc /etc -o "lowerdir=/etc,upperdir=$0/upper/etc,workdir=$0/work"
    mount --bind "$0/containers" /etc/containers
    for folder in /var/lib /opt /dev/shm; do mount -t tmpfs none "$folder"; done
    touch "$0/on"
    while :; do sleep 600 & wait; done' "$SANDBOX_ROOT" 3>&- &
  keeper=$!
  await rm "$SANDBOX_ROOT/on"
  machine=$(pgrep -P "$keeper")
}

power_off() {
  [[ -n $machine ]] || return 0
  kill -KILL "$machine"
  wait "$keeper" || true
  machine=
}

inside() {
  nsenter --target "$machine" --mount --net --pid env -i -C "$PWD" "HOME=$SANDBOX_ROOT/home" \
    "PATH=$ENGINES:/usr/sbin:/usr/bin:/sbin:/bin" DOCKER_HOST=unix:///run/docker.sock "$@" 3>&-
}

docker() {
  inside docker "$@"
}

dockerd_launch() {
  inside dockerd --config-file "$SANDBOX_ROOT/daemon.json" --data-root "$SANDBOX/docker" \
    --storage-driver vfs --iptables=false --bridge=none --ip-forward=false --shutdown-timeout 1 \
    --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/$CGROUP" "$@" \
    >>"$SANDBOX_ROOT/dockerd.log" 2>&1 3>&- &
}

dockerd_start() {
  dockerd_launch "$@"
  await docker info
}

# Its containerd dies with it. The next dockerd would try to use one that is still dying.
dockerd_kill() {
  local pids
  pids="$(inside cat /run/docker.pid) $(inside cat /run/docker/containerd/containerd.pid)"
  inside bash -c "kill -KILL ${pids% *}"
  await not inside ps -p "$pids"
}

podman() {
  inside podman --root "$SANDBOX/podman" --storage-driver vfs --runtime runc \
    --cgroup-manager cgroupfs --events-backend none "$@"
}

# run_in ENGINE RUN-OPTION... busybox COMMAND...
run_in() {
  local options=(--network none --stop-timeout 0)
  [[ $1 == docker ]] || options+=(--cgroup-parent "/$CGROUP" --ulimit nofile=1024 --ulimit nproc=1024)
  "$1" run "${options[@]}" "${@:2}"
}

# It appends a line to /data/log ten times a second, and ends at the first error.
WRITER=(busybox sh -ec 'while :; do date | dd of=/data/log oflag=append conv=notrunc,fsync; sleep 0.1; done')

# staged CLAIM: where the host sees its files.
staged() {
  progress "$1" .volume.stagePath
}

has_more_lines() {
  (($(wc -l <"$(staged "$1")/log") > $2))
}

is_written_to() {
  await has_more_lines "$1" 0
  await has_more_lines "$1" "$(wc -l <"$(staged "$1")/log")"
}

is_released() {
  progress_is "$1" '"\(.volume.attached) \(.volume.consumers)"' 'no []'
}

# serves_two ENGINE: two containers, a copy, a kill of the agent, and then growth under a writer.
serves_two() {
  "$1" import "$IMAGE" busybox
  run ! "$1" volume create --driver orlop -o sise=1Gi db
  says 'The options are size, class'
  "$1" volume create --driver orlop -o size=320Mi -o limit=4Gi -o threshold=50% db
  run_in "$1" -d --name first -v db:/data busybox sleep 600
  run_in "$1" -d --name second -v db:/data "${WRITER[@]}"
  is_written_to db
  "$1" stop -t 0 first
  "$1" cp second:/data/log "$SANDBOX_ROOT/copied"
  [[ -s $SANDBOX_ROOT/copied ]]
  is_written_to db

  local path lines
  path=$(staged db)
  agent_kill
  lines=$(wc -l <"$path/log")
  await sh -c "[ \$(wc -l <$path/log) -gt $lines ]"
  start
  # Each part waits for room, since the speed of growth is for the benchmarks to measure.
  # shellcheck disable=SC2016 # for the container's shell
  "$1" exec second busybox timeout 120 sh -ec 'for part in 1 2 3 4 5 6; do
      until [ $(($(busybox stat -f -c "%a * %S" /data))) -gt 100000000 ]; do sleep 0.1; done
      dd if=/dev/zero of=/data/$part bs=1M count=60; done'
  (($(size_mib "$path") > 360))
  is_written_to db

  "$1" stop -t 0 second
  await is_released db
  "$1" rm first second
}

@test "Docker: two containers, docker cp, a kill of the agent, and growth under a writer" {
  dockerd_start
  serves_two docker
  equals "$(docker volume inspect -f '{{.Status.limit}} {{.Status.claim}}' db)" '4Gi db'
  docker volume rm db

  # An empty volume gets the image's files, on ext4 too.
  make_class small fsType=ext4
  equals "$(run_in docker --rm --mount \
    type=volume,dst=/seeded,volume-driver=orlop,volume-opt=class=small,volume-opt=size=32Mi \
    busybox cat /seeded/word)" 'from the image'
  await all_gone
}

@test "Compose: the example comes back on its data after a kill of dockerd, and after a reboot" {
  dockerd_start
  docker import "$IMAGE" busybox
  cd "$ORLOP_SOURCE/etc/examples/compose"
  echo 'services: {app: {network_mode: none, stop_grace_period: 0s}}' >"$SANDBOX_ROOT/offline.yaml"
  local compose=(inside docker-compose -p shop -f compose.yaml -f "$SANDBOX_ROOT/offline.yaml")
  "${compose[@]}" up -d
  is_written_to shop-data
  write_data "$(staged shop-data)" 1

  dockerd_kill
  dockerd_start
  is_written_to shop-data

  # dockerd is first this time, and has to wait for the agent.
  power_off
  reboot_host
  power_on
  : >"$SANDBOX_ROOT/dockerd.log"
  dockerd_launch
  await grep -E 'Unable to (locate|connect to) plugin' "$SANDBOX_ROOT/dockerd.log"
  start
  await docker info
  is_written_to shop-data
  data_intact "$(staged shop-data)"
  equals "$(docker volume ls --format '{{.Driver}} {{.Name}}')" 'orlop shop_data'

  "${compose[@]}" down
  await is_released shop-data
  "${compose[@]}" down --volumes
  await all_gone
}

@test "Podman: the same; then a reboot, and a prune that spares what it did not make" {
  serves_two podman
  run_in podman -d --name kept --restart always -v db:/data "${WRITER[@]}"
  write_data "$(staged db)" 1
  power_off
  reboot_host
  start
  power_on
  # As podman-restart.service does.
  podman start --all --filter restart-policy=always
  is_written_to db
  data_intact "$(staged db)"
  podman rm -f -t 0 kept
  await is_released db

  orlop create mine --size 320Mi --docker on
  orlop create unseen --size 320Mi
  podman volume create --driver orlop -o o=timeout=30 -o size=320Mi -o protect=on safe
  podman volume create --driver orlop mine
  curl -sf --unix-socket "$SANDBOX_ROOT/run/docker/plugins/orlop.sock" \
    -d '{"Name": "dockers"}' http://plugin/VolumeDriver.Create
  podman volume reload
  equals "$(podman volume ls -q | sort | xargs)" 'db dockers mine safe'
  run podman volume prune -f
  says 'no engine made the claim mine'
  equals "$(orlop get pvc -o json | jq -r '[.items[].metadata.name] | join(" ")')" \
    'dockers mine safe unseen'
}
