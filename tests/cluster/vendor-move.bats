#!/usr/bin/env bats
# "A pod that moves with its volume" in docs/plugins.md, with a real kubelet on each of two nodes.
# lab: LAB_KCM=--pvclaimbinder-sync-period=1s

load ../e2e/lib/common
load ../e2e/lib/sdk
# shellcheck source=tests/lab/driver.bash
source "$BATS_TEST_DIRNAME/../lab/driver.bash"
load ../lab/array
load ../lab/second-node

setup() {
  [[ -n ${LAB_KUBELET:-} ]] || skip "run this inside tests/lab/cluster"
  test_begin 1G
  sdk_install "$BATS_TEST_TMPDIR/root"
  sdk_use
  cd "$BATS_TEST_TMPDIR" || return
}

# Their files' paths are those inside a container, which array_end would not know. So they are told
# by the disks' serial numbers. Each goes once it is unmounted.
detach_disks() {
  local serial
  for serial in $(array_api /disks | jq -r '.[].serial'); do
    grep -lF ".$serial-" /sys/block/loop*/loop/backing_file |
      sed 's|/sys/block/\([^/]*\)/.*|/dev/\1|' | xargs -r losetup --detach
  done
}

# The array ends with the lab.
teardown() {
  if [[ -z ${BATS_TEST_COMPLETED:-} ]]; then
    tail -n 20 {"$SECOND/root",}/var/log/pods/kube-system_san-csi-*/orlop/*.log || true
    kubectl events -A | grep -v MissingClusterDNS | tail -n 15
  fi
  detach_disks || true
  second_node_stop
  driver_remove
}

# The lab has no registry and no network, so this stands in for the Containerfile.
import_image() {
  local plugins
  plugins=$(realpath --relative-to "$PREFIX" "$(pkg-config --variable plugindir orlop)")
  install -D build/san.so "added/$plugins/san.so"
  install -D "$(command -v nbdfuse)" added/bin/nbdfuse
  ldd added/bin/nbdfuse | awk '/libnbd|libfuse|libxml|libicu/ { print $3 }' |
    xargs install -t added/lib
  "$ORLOP_SOURCE/tests/lab/image" localhost/san:0.1.0 added &
  on_second "$ORLOP_SOURCE/tests/lab/image" localhost/san:0.1.0 added
  wait "$!"
}

# Prints a cgroup outside the pods', but within the lab's.
spare_cgroup() {
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    mkdir "/sys/fs/cgroup/${LAB##*/}/disks" && echo "/${LAB##*/}/disks"
  else
    echo "/${LAB##*/}"
  fi
}

node_of_pod() {
  kubectl get pod san-demo -o 'jsonpath={.spec.nodeName}'
}

@test "the tutorial's pod moves with its volume, which outlasts the agent's container" {
  mkdir "$STATE"
  second_node_start "$STATE"
  array_start
  # shellcheck disable=SC2034 # the steps read them
  local ORLOP=$ORLOP_SOURCE URL=$ARRAY_URL TOKEN=$ARRAY_TOKEN first disk step
  eval "$(tutorial_step san)"
  run -0 eval "$(tutorial_step san-check)"
  says "ok    volume: no write of a fenced node lands"
  import_image
  route_api_service
  sed -i "s|/var/lib/san-csi|$STATE|" deploy/daemonset.yaml
  sed -i "s|image: .*|image: $LAB_IMAGE|" pod.yaml
  kubectl wait --for condition=Ready node/lab2 --timeout 60s

  step=$(tutorial_step san-deploy)
  [[ $step == *'cgroup = \"/\"'* ]]
  eval "${step/'\"/\"'/'\"'$(spare_cgroup)'\"'}"
  eval "$(tutorial_step san-pod)"
  first=$(node_of_pod) disk=$(array_disks)
  equals "$(array_holders "$disk")" "$first"

  kubectl -n kube-system delete pod --field-selector "spec.nodeName=$first"
  kubectl exec san-demo -- sh -c 'echo again >>/data/greeting && sync /data/greeting'

  run -0 eval "$(tutorial_step san-move)"
  says $'hello\nagain'
  [[ $(node_of_pod) != "$first" ]]
  equals "$(array_holders "$disk")" "$(node_of_pod)"
  equals "$(grep -lF ".$(array_disk "$disk" .serial)-" /sys/block/loop*/loop/backing_file | wc -l)" 1
  # It shares no object with orlop's own driver.
  cp -r deploy/base deploy/sharing .
  echo '{namespace: kube-system, resources: [base], components: [sharing]}' >kustomization.yaml
  equals "$(comm -12 <(kubectl apply -k deploy --dry-run=client -o name | sort) \
    <(kubectl apply -k . --dry-run=client -o name | sort))" ""

  kubectl delete -f pod.yaml
  await not test -e "$(array_file "$disk")"
}
