#!/usr/bin/env bats
# The DaemonSet of etc/kubernetes on the oldest supported Kubernetes. There the feature gate
# RecoverVolumeExpansionFailure is off, so a claim's status keeps no allocatedResources. The last test
# replaces it with the Helm chart.
# lab: LAB_K8S=oldest

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/common.bash"
# shellcheck source=tests/lab/driver.bash
source "$BATS_TEST_DIRNAME/../lab/driver.bash"
# shellcheck source=tests/cluster/lib/objects.bash
source "$BATS_TEST_DIRNAME/lib/objects.bash"

setup_file() {
  [[ -n ${LAB_KUBELET:-} ]] || skip "run this inside tests/lab/cluster"
  test_begin 6G
  export SANDBOX SANDBOX_ROOT STATE
  driver_deploy etc/kubernetes
  claim data orlop 300Mi
  pod data data
  claim auto orlop-autogrow 400Mi
  pod auto auto
  pods_ready data auto
}

teardown_file() {
  driver_remove
}

setup() {
  :
}

teardown() {
  [[ -z ${BATS_TEST_COMPLETED:-} ]] || return 0
  fsfreeze --unfreeze "$(staged data)" 2>/dev/null || true
  driver_log | tail -n 30 | cut -d ' ' -f 4-
  kubectl events | grep -v MissingClusterDNS | tail -n 15
}

# shows CLAIM "CAPACITY CONDITION..."
shows() {
  is "pvc/$1" '[.status | .capacity.storage, .conditions[]?.type] | join(" ")' "$2"
}

# grown CLAIM MIB: it says so, with nothing pending, and its pod sees it.
grown() {
  await shows "$1" "$2Mi"
  (($(kubectl exec "$1" -- df -m /data | awk 'END { print $2 }') > $2 - 100))
}

@test "a claim grows under its pod, time after time, and no write is held back" {
  for size in 400 410 420 430 440 450; do
    resize data "${size}Mi"
    grown data "$size"
  done
  is pvc/data .status.allocatedResources null
  run -0 in_agent orlop doctor
  [[ $output != *dropped* ]]
  explains data "The volume has grown to 450Mi"
}

@test "a volume grows by itself" {
  fill bytes "$(staged auto)/file" 450Mi 100Mi
  await is pvc/auto '.status.capacity.storage == .spec.resources.requests.storage and
    .status.capacity.storage != "400Mi"' true
  kubectl delete --wait=false pod/auto
}

@test "a growth outlives the agent, and a request that comes meanwhile is not lost" {
  fsfreeze --freeze "$(staged data)"
  resize data 600Mi
  await device_has "$(findmnt --noheadings --output SOURCE "$(staged data)")" 600
  shows data "450Mi Resizing"
  resize data 700Mi
  kill -KILL "$(driver_pid)"
  fsfreeze --unfreeze "$(staged data)"
  grown data 700
}

@test "with no pod a growth rests, and the next mount finishes it" {
  kubectl delete pod data
  await not mountpoint "$(staged data)"
  for size in 800Mi 900Mi; do
    resize data "$size"
    await is "pv/$(get pvc/data .spec.volumeName)" .spec.capacity.storage "$size"
    await shows data "700Mi Resizing FileSystemResizePending"
  done
  pod data data
  pods_ready data
  grown data 900
}

@test "a pod's fsGroupChangePolicy is followed" {
  groups_follow_policy
}

@test "a growth with no room says so, and deleting the claims then leaves nothing" {
  resize data 1Ti
  await shows data "900Mi Resizing ControllerResizeError"
  explains data free
  await not mountpoint "$(staged auto)"
  # How far it grew by itself depends on how busy the machine was.
  size=$(kubectl get pvc auto -o 'jsonpath={.spec.resources.requests.storage}' | numfmt --from=auto)
  resize auto "$((size / 1048576 + 64))Mi"
  await explains auto FileSystemResizePending
  discard data auto
  equals "$(kubectl get pv,pvc -o name)$(driver_mounts)$(driver_loops)" ""
  nothing_left
  role_has_sufficed
}

@test "the server takes every overlay" {
  in_agent orlop plugin crd /usr/lib/orlop/snapshots.so | kubectl create -f -
  kubectl wait --for condition=Established crd --all
  for overlay in "$ORLOP_SOURCE"/etc/kubernetes/overlays/*; do
    kubectl apply --dry-run=server --validate=strict --warnings-as-errors -k "$overlay"
  done
}

@test "the oldest Helm installs both drivers in a namespace of their own, upgrades and uninstalls" {
  # kustomize's objects would be in the way.
  kubectl delete -k "$SANDBOX_ROOT/overlay"
  await not driver_pid
  chart template --values "$ORLOP_SOURCE/tests/data/chart-values.yaml" \
    --set podMonitor.enabled=false,prometheusRule.enabled=false,secrets.namespace=default |
    kubectl create --dry-run=server --validate=strict --warnings-as-errors -f -

  # Nothing serves NFS in the cluster's own network, and the agent starts all the same.
  options=(--namespace storage --set "nfs.enabled=true,nfs.server=127.0.0.1,nfs.path=/srv"
    --set "nfs.stateDir=$SANDBOX/nfs,snapshots.enabled=true,snapshots.bind=true")
  chart install "${options[@]}" --create-namespace
  await is csinode/lab '[.spec.drivers[].name] | sort | join(" ")' "csi.orlop.io nfs.csi.orlop.io"
  claim data orlop 300Mi
  pod data data
  pods_ready data

  chart upgrade "${options[@]}" --set config.log_format=json
  kubectl -n storage rollout status daemonset/orlop --timeout 120s
  run -0 kubectl -n storage logs daemonset/orlop
  says '"level"'
  resize data 400Mi
  grown data 400
  equals "$(cat /var/log/pods/storage_orlop-*/orlop/*.log | grep 'is forbidden')" ""
  chart_uninstall --namespace storage
  kubectl exec data -- sh -c 'echo kept >/data/file && sync /data/file'
}
