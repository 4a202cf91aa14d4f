#!/usr/bin/env bats
# The DaemonSet of etc/kubernetes, under its own RBAC and a real kubelet. One StatefulSet writes
# through all the tests, and the last deletes it. Near the end, the Helm chart takes over.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/common.bash"
# shellcheck source=tests/lab/driver.bash
source "$BATS_TEST_DIRNAME/../lab/driver.bash"
# shellcheck source=tests/cluster/lib/objects.bash
source "$BATS_TEST_DIRNAME/lib/objects.bash"

CLAIM=data-writer-0

setup_file() {
  [[ -n ${LAB_KUBELET:-} ]] || skip "run this inside tests/lab/cluster"
  test_begin 6G
  export SANDBOX SANDBOX_ROOT STATE
  driver_deploy etc/kubernetes
  sed "s|LAB_IMAGE|$LAB_IMAGE|" "$BATS_TEST_DIRNAME/writer.yaml" | kubectl create -f -
  await kubectl get pod writer-0
  pods_ready writer-0
}

teardown_file() {
  driver_remove
}

setup() {
  :
}

teardown() {
  [[ -z ${BATS_TEST_COMPLETED:-} ]] || return 0
  fsfreeze --unfreeze "$(staged "$CLAIM")" 2>/dev/null || true
  driver_log | tail -n 30 | cut -d ' ' -f 4-
  kubectl events | grep -v MissingClusterDNS | tail -n 15
}

# grown MIB: the writer's claim says so, with nothing pending, and its pod sees it.
grown() {
  await is "pvc/$CLAIM" '[.status | .capacity.storage, .allocatedResourceStatuses, .conditions] | tojson' \
    "[\"$1Mi\",null,null]"
  (($(kubectl exec writer-0 -- df -m /data | awk 'END { print $2 }') > $1 - 100))
}

# hold_growth MIB: leaves a growth stuck between the storage and the filesystem, until thaw.
hold_growth() {
  FROZEN=$(staged "$CLAIM")
  fsfreeze --freeze "$FROZEN"
  resize "$CLAIM" "$1Mi"
  await device_has "$(findmnt --noheadings --output SOURCE "$FROZEN")" "$1"
  not is "pvc/$CLAIM" .status.capacity.storage "$1Mi"
}

thaw() {
  fsfreeze --unfreeze "$FROZEN"
}

longer_than() {
  (($(wc -l <"$1") > $2))
}

# The writer ends at its first error, and numbers its lines.
writer_is_unharmed() {
  local folder
  folder=$(staged "$CLAIM")
  await longer_than "$folder/journal" "$(wc -l <"$folder/journal")"
  awk '$0 != NR { exit 1 }' "$folder/journal"
  data_intact "$folder"
  is pod/writer-0 '.status.containerStatuses[0].restartCount' 0
}

kill_program() {
  kill -KILL "$(<"$LAB/$1.pid")"
}

restart_program() {
  local argv
  mapfile -d '' argv <"$LAB/$1.argv"
  "${argv[@]}" >>"$LAB/$1.log" 2>&1 3>&- &
  echo "$!" >"$LAB/$1.pid"
  disown
}

agent_is_not() {
  local pid
  pid=$(driver_pid) && [[ $pid != "$1" ]]
}

# csi METHOD VOLUME FIELD PATH: calls the agent as the kubelet would.
csi() {
  csi-call "$LAB_KUBELET/plugins/csi.orlop.io/csi.sock" "$1" "{\"volume_id\": \"$2\", \"$3\": \"$4\"}"
}

knows_writer() {
  in_agent orlop stats | jq -e '.pods[] | select(.podRef.name == "writer-0") |
    .memory.workingSetBytes > 0 and any(.volume[]; .name == "data" and .usedBytes > 0)'
}

# offered CLASS: the MiB that the scheduler is told of.
offered() {
  local size
  size=$(kubectl -n kube-system get csistoragecapacities -o json |
    jq -r --arg class "$1" '.items[] | select(.storageClassName == $class) | .capacity')
  [[ -n $size ]] && numfmt --from auto --to-unit $((1 << 20)) "$size"
}

offers_less() {
  local now
  now=$(offered "$1") && ((now < $2))
}

@test "a StatefulSet writes, and grows online" {
  equals "$(kubectl exec writer-0 -- stat -c %u:%g /data/journal)" 1000:2000
  is "pv/$(get "pvc/$CLAIM" .spec.volumeName)" \
    '.spec.nodeAffinity.required.nodeSelectorTerms[].matchExpressions[] | .key + "=" + .values[]' \
    topology.csi.orlop.io/node=lab

  await offers_less orlop 6000
  before=$(offered orlop)
  resize "$CLAIM" 600Mi
  grown 600
  await offers_less orlop $((before - 200))
  writer_is_unharmed

  run -0 in_agent orlop doctor
  says "registered with the kubelet"
  run -0 in_agent orlop describe pvc "$CLAIM"
  says ProvisioningSucceeded
  run -0 curl -sS --fail --noproxy '*' "http://$(get node/lab '.status.addresses[0].address'):9847/metrics"
  says 'orlop_csi_calls_total{method="NodePublishVolume",code="OK"}'
  [[ $output != *kubelet_volume_stats* ]]
}

@test "a volume grows by itself, within its namespace's quota" {
  claim auto orlop-autogrow 400Mi
  pod auto auto
  pods_ready auto
  fill bytes "$(staged auto)/file" 450Mi 100Mi
  await is pvc/auto '.status.capacity.storage | . != "400Mi"' true

  size=$(get pvc/auto .spec.resources.requests.storage)
  kubectl create quota limit --hard "orlop-autogrow.storageclass.storage.k8s.io/requests.storage=$size"
  await is quota/limit '.status.used | length' 1
  # It may have grown once more before the quota counted.
  size=$(get pvc/auto .spec.resources.requests.storage)
  run -3 fill bytes "$(staged auto)/more" 4Gi
  await explains auto "exceeded quota"
  is pvc/auto .spec.resources.requests.storage "$size"
  kubectl delete quota limit
  await not is pvc/auto .status.capacity.storage "$size"
  discard auto
}

@test "a pod's write that would not fit waits for the growth" {
  printf '%s\n' 6.14 "$(uname -r)" | sort --check=quiet --version-sort || skip "needs Linux 6.14"
  claim held orlop-autogrow 300Mi '.metadata.annotations["orlop.io/grow-hold"] = "on"'
  pod held held
  pods_ready held
  kubectl exec held -- dd if=/dev/zero of=/data/file bs=400M count=1
  equals "$(kubectl exec held -- stat -c %s /data/file)" $((400 << 20))
  await explains held "writers are waiting for 400Mi"
  discard held
}

@test "raw devices and shared claims work, a tenant chooses no host path, and stalls are explained" {
  class eager Immediate '{"fsType": "ext4"}'
  class mistyped WaitForFirstConsumer '{"fstyp": "ext4"}'
  claim tenant eager 32Mi ".metadata.annotations[\"orlop.io/mount-path\"] = \"$STATE/chosen\""
  pod tenant tenant
  pod reader tenant '.spec.volumes[0].persistentVolumeClaim.readOnly = true'
  claim raw orlop 32Mi '.spec.volumeMode = "Block" | .spec.accessModes = ["ReadWriteOncePod"]'
  pod raw raw '.spec.containers[0] |= del(.volumeMounts) + {volumeDevices: [{name: "data", devicePath: "/disk"}]}'
  pod inline none '.spec.volumes = [{name: "data", csi: {driver: "csi.orlop.io", volumeAttributes: {type: "dir"}}}]'
  claim mistyped mistyped 32Mi
  pod mistyped mistyped
  claim huge eager 1Ti
  pods_ready tenant reader raw

  kubectl exec tenant -- sh -c 'echo shared >/data/file'
  equals "$(kubectl exec reader -- cat /data/file)" shared
  run ! kubectl exec reader -- touch /data/file
  [[ ! -e $STATE/chosen ]]
  is pod/inline .status.phase Pending

  kubectl exec raw -- sh -c 'echo kept >/disk && sync /disk'
  resize raw 64Mi
  await is pvc/raw .status.capacity.storage 64Mi
  equals "$(kubectl exec raw -- sh -c 'head -n 1 /disk && blockdev --getsize64 /disk' | xargs)" \
    "kept $((64 << 20))"
  # The kubelet measures it at a path of its own.
  handle=$(get pvc/raw .spec.volumeName)
  run -0 csi NodeGetVolumeStats "$handle" volume_path \
    "$(echo "$LAB_KUBELET/plugins/kubernetes.io/csi/volumeDevices/$handle/dev/"*)"
  says "\"total\":$((64 << 20))"

  await explains mistyped fstyp
  await explains huge free
  kubectl delete --wait=false pod/{reader,inline,mistyped} pvc/{mistyped,huge} storageclass/mistyped
  discard tenant raw
  await not offered mistyped
  role_has_sufficed
}

@test "export, import and move work through kubectl exec" {
  class lesser WaitForFirstConsumer '{"fsType": "ext4"}'
  in_agent orlop export "$CLAIM" |
    kubectl -n kube-system exec -i daemonset/orlop -- orlop import copy
  pod copy copy
  pods_ready copy
  kubectl exec copy -- sh -c 'cd /data && sha256sum -c data.sha256 && echo later >later'

  kubectl apply -f "$ORLOP_SOURCE/etc/kubernetes/replace-claims.yaml"
  await kubectl auth can-i delete pvc --as system:serviceaccount:kube-system:orlop
  in_agent orlop move copy --class lesser --size 64Mi >"$SANDBOX_ROOT/move" 2>&1 3>&- &
  mover=$!
  await grep 'must be idle' "$SANDBOX_ROOT/move"
  kubectl delete pod copy
  wait "$mover" || not cat "$SANDBOX_ROOT/move"
  is pvc/copy '.spec.storageClassName + " " + .status.capacity.storage' 'lesser 64Mi'
  pod copy copy
  pods_ready copy
  kubectl exec copy -- sh -c 'cd /data && sha256sum -c data.sha256 && grep later later'
  kubectl delete -f "$ORLOP_SOURCE/etc/kubernetes/replace-claims.yaml"
  discard copy
  writer_is_unharmed
}

@test "a pod's fsGroupChangePolicy is followed" {
  groups_follow_policy
}

@test "the agent is killed in the middle of a growth" {
  hold_growth 700
  pid=$(driver_pid)
  kill -KILL "$pid"
  thaw
  await agent_is_not "$pid"
  grown 700
  writer_is_unharmed
}

@test "the DaemonSet is rolled under the writer, to the overlay with pods' statistics" {
  pid=$(driver_pid)
  driver_deploy etc/kubernetes/overlays/statistics
  agent_is_not "$pid"
  resize "$CLAIM" 800Mi
  grown 800
  writer_is_unharmed
  await knows_writer
}

@test "the API server is killed in the middle of a growth, and the agent starts without it" {
  handle=$(get "pvc/$CLAIM" .spec.volumeName)
  mounts=$(driver_mounts)
  hold_growth 900
  kill_program kube-apiserver
  thaw
  registration=$LAB_KUBELET/plugins_registry/csi.orlop.io-reg.sock
  ln "$registration" "$LAB_KUBELET/registered"
  pid=$(driver_pid)
  kill -TERM "$pid"
  await agent_is_not "$pid"
  await csi NodeExpandVolume "$handle" volume_path "$FROZEN"
  (($(size_mib "$FROZEN") > 800))
  equals "$(driver_mounts)" "$mounts"
  # The kubelet would forget the driver if this were replaced, and could not register it again.
  [[ $registration -ef $LAB_KUBELET/registered ]]

  restart_program kube-apiserver
  AWAIT_SECONDS=120 await kubectl get --raw /readyz
  grown 900
  await not test "$registration" -ef "$LAB_KUBELET/registered"
  await driver_is_registered
  writer_is_unharmed
}

@test "the kubelet is killed in the middle of a growth, and forgets a staged volume" {
  claim forgotten orlop 300Mi
  pod forgotten forgotten
  pods_ready forgotten
  uid=$(get pod/forgotten .metadata.uid)
  handle=$(get pvc/forgotten .spec.volumeName)

  hold_growth 1000
  kill_program kubelet
  thaw
  # As if it had died between unpublishing and unstaging: it will never think of the volume again.
  kubectl delete pod forgotten --force
  folder=$LAB_KUBELET/pods/$uid/volumes/kubernetes.io~csi/$handle
  csi NodeUnpublishVolume "$handle" target_path "$folder/mount"
  rm "$folder/vol_data.json"
  rmdir "$folder"
  await is "pvc/$CLAIM" .status.capacity.storage 1000Mi

  restart_program kubelet
  pod second "$CLAIM"
  discard forgotten
  pods_ready second
  kubectl delete pod second --wait=false
  grown 1000
  writer_is_unharmed
}

@test "Helm takes the installation over, and an upgrade adds a pool under the writer" {
  adopt=(--take-ownership --server-side=false)
  # The values lack the overlay that is deployed.
  run -1 chart install "${adopt[@]}"
  says "would lose the folder /"
  run -1 chart install "${adopt[@]}" --namespace default
  says "orlop runs in the namespace kube-system already"
  pid=$(driver_pid)
  chart install "${adopt[@]}" --set statistics.enabled=true
  driver_rolled_out
  agent_is_not "$pid"
  kubectl -n kube-system delete configmaps \
    -l 'app.kubernetes.io/name in (orlop,orlop-nfs),app.kubernetes.io/managed-by!=Helm'
  writer_is_unharmed

  mkdir "$SANDBOX/fast pool"
  cat >"$SANDBOX_ROOT/values.yaml" <<END
pools:
  fast: {plugin: loop, pool_dir: $SANDBOX/fast pool, reserve: 10485760}
classes:
  fast: {volumeBindingMode: Immediate, parameters: {pool: fast, fsType: ext4, thin: true}}
END
  chart upgrade --values "$SANDBOX_ROOT/values.yaml"
  driver_rolled_out
  # What kustomize had set goes too, once the values no longer ask for it.
  in_agent test ! -e /host/sys/fs/cgroup
  claim fast fast 32Mi
  await is pvc/fast .status.phase Bound
  [[ -f "$SANDBOX/fast pool/$(get pvc/fast .spec.volumeName).img" ]]
  writer_is_unharmed
}

@test "Helm refuses an upgrade that would lose volumes or stop halfway, and changes nothing" {
  values=(--values "$SANDBOX_ROOT/values.yaml" --set config.log_level=debug)
  run -1 chart upgrade
  says "would lose the folder $SANDBOX/fast pool."
  run -1 chart upgrade "${values[@]}" --set local.stateDir=/var/lib/other
  says "would lose the folder $STATE."
  run -1 chart upgrade "${values[@]}" --set "pools.other.plugin=dir,pools.other.pool_dir=$SANDBOX/fast pool" \
    --set pools.fast=null,classes.fast=null
  says "would lose the pool fast."
  run -1 chart upgrade "${values[@]}" --set local.enabled=false,nfs.enabled=true,nfs.server=a,nfs.path=/a
  says "would lose its agents."
  run -1 chart upgrade "${values[@]}" --set classes.orlop.parameters.growLimit=2Gi
  says 'run "kubectl delete storageclass orlop"'
  run -0 kubectl -n kube-system get configmap orlop -o yaml
  [[ $output != *log_level* ]]

  kubectl delete storageclass orlop
  chart upgrade --values "$SANDBOX_ROOT/values.yaml" --set classes.orlop.parameters.growLimit=2Gi
  is storageclass/orlop .parameters.growLimit 2Gi
}

@test "Helm's uninstall leaves the writer writing, and a new install finds the volumes" {
  mounts=$(driver_mounts)
  role_has_sufficed
  chart_uninstall
  # That agent may have outlived its rights by a moment.
  truncate --no-create --size 0 /var/log/pods/kube-system_orlop-*/orlop/*.log
  equals "$(kubectl get daemonsets,configmaps,storageclasses,clusterroles,csidrivers --all-namespaces \
    -l app.kubernetes.io/name=orlop -o name)" csidriver.storage.k8s.io/csi.orlop.io
  equals "$(driver_mounts)" "$mounts"
  writer_is_unharmed

  chart install --values "$SANDBOX_ROOT/values.yaml"
  driver_rolled_out
  pod fast fast
  resize "$CLAIM" 1050Mi
  grown 1050
  pods_ready fast
  writer_is_unharmed
  equals "$(kubectl get volumeattachments -o name)" ""
  discard fast
}

@test "deleting it while the node phase is pending leaves nothing" {
  kubectl delete statefulset writer --cascade=foreground --timeout 90s
  await not mountpoint "$(staged "$CLAIM")"
  resize "$CLAIM" 1100Mi
  await is "pvc/$CLAIM" .status.allocatedResourceStatuses.storage NodeResizePending
  explains "$CLAIM" FileSystemResizePending
  discard "$CLAIM"

  equals "$(kubectl get pv,pvc -o name)" ""
  equals "$(driver_mounts)$(driver_loops)" ""
  nothing_left
  role_has_sufficed
}
