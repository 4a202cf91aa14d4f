# shellcheck shell=bash
# A second node, "lab2", with a kubelet and a containerd of its own. Source this after sandbox.bash,
# inside tests/lab/cluster, with which its processes end. It shares the kernel and the network.

SECOND=$LAB/second

# on_second COMMAND...: in that node's mount namespace, where ctr means its containerd.
on_second() {
  nsenter --target "$(<"$SECOND/holder.pid")" --mount --wd="$PWD" "$@"
}

# second_launch PROGRAM [ARG...]
second_launch() {
  nsenter --target "$(<"$SECOND/holder.pid")" --mount "$@" >"$SECOND/$1.log" 2>&1 3>&- &
  echo "$!" >"$SECOND/$1.pid"
}

# second_node_start [FOLDER...]: it has each of these folders to itself, like the kubelet's own.
second_node_start() {
  local cgroup=${LAB##*/}/second controller file
  mkdir -p "$SECOND/cni"
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount --propagation private bash -ec 'for folder in "${@:2}"; do
      mkdir -p "$1$folder" && mount --bind "$1$folder" "$folder"
    done
    mount --make-rshared / && echo $$ >"$1/../holder.pid" && exec sleep inf' \
    - "$SECOND/root" /run /var/log /var/lib/cni "$LAB_KUBELET" "$@" 3>&- &
  await test -s "$SECOND/holder.pid"

  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    mkdir "/sys/fs/cgroup/$cgroup"
  else
    for controller in /sys/fs/cgroup/*/; do mkdir -p "$controller$cgroup"; done
    for file in cpus mems; do
      cat "/sys/fs/cgroup/cpuset/cpuset.$file" >"/sys/fs/cgroup/cpuset/$cgroup/cpuset.$file"
    done
  fi
  sed 's/lab0/lab1/; s/10\.97\.0\.0/10.97.4.0/' "$LAB/cni/10-lab.conflist" >"$SECOND/cni/10-lab.conflist"
  sed "s|$LAB/|$SECOND/|" "$LAB/containerd.toml" >"$SECOND/containerd.toml"
  sed "s|^cgroupRoot:.*|cgroupRoot: /$cgroup|; s/^readOnlyPort:.*/port: 10260\nhealthzPort: 0/" \
    "$LAB/kubelet.yaml" >"$SECOND/kubelet.yaml"
  ip address add 10.99.0.2/32 dev lo

  second_launch containerd --config "$SECOND/containerd.toml"
  await on_second ctr version
  tar -C "$LAB/image" -c manifest.json config.json layer.tar |
    on_second ctr -n k8s.io images import - >/dev/null
  second_launch kubelet --config "$SECOND/kubelet.yaml" --kubeconfig "$KUBECONFIG" \
    --node-ip 10.99.0.2 --hostname-override lab2 --feature-gates "${LAB_GATES:-}"
}

# second_node_stop: ends its programs and containers. Its mounts go with them.
second_node_stop() {
  [[ -s $SECOND/holder.pid ]] || return 0
  local id
  kill -KILL "$(<"$SECOND/kubelet.pid")" || true
  for id in $(on_second ctr -n k8s.io tasks list --quiet); do
    on_second ctr -n k8s.io tasks delete --force "$id" &>/dev/null || true
    on_second ctr -n k8s.io containers delete "$id" &>/dev/null || true
  done
  kill -KILL "$(<"$SECOND/containerd.pid")" "$(<"$SECOND/holder.pid")" || true
  rm "$SECOND/holder.pid"
}
