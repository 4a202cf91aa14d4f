# shellcheck shell=bash
# Reading and changing objects, for the tests that run the DaemonSet.

# get KIND/NAME JQ-FILTER
get() {
  kubectl get "$1" -o json | jq -r "$2"
}

# is KIND/NAME JQ-FILTER VALUE
is() {
  equals "$(get "$1" "$2")" "$3"
}

# explains CLAIM TEXT
explains() {
  kubectl describe pvc "$1" | grep -F -- "$2"
}

resize() {
  kubectl patch pvc "$1" -p "{\"spec\": {\"resources\": {\"requests\": {\"storage\": \"$2\"}}}}"
}

# staged CLAIM: where the kubelet has it staged.
staged() {
  local handle
  handle=$(get "pvc/$1" .spec.volumeName)
  echo "$LAB_KUBELET/plugins/kubernetes.io/csi/csi.orlop.io/$(printf %s "$handle" | sha256sum | cut -c-64)/globalmount"
}

# An API server that is starting refuses every watch for a moment, so those do not count.
role_has_sufficed() {
  equals "$(driver_log | grep 'is forbidden: User' | grep -v 'cannot follow')" ""
}

in_agent() {
  kubectl -n kube-system exec daemonset/orlop -- "$@"
}

device_has() {
  equals "$(blockdev --getsize64 "$1")" $(($2 << 20))
}

# class NAME BINDING-MODE PARAMETERS
class() {
  jq -n --arg name "$1" --arg mode "$2" --argjson parameters "$3" '{apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass", metadata: {$name}, provisioner: "csi.orlop.io", volumeBindingMode: $mode,
    allowVolumeExpansion: true, $parameters}' | kubectl create -f -
}

# discard CLAIM...: deletes the claims and their pods, and waits until the volumes are gone.
discard() {
  local name volumes=()
  for name; do volumes+=("$(get "pvc/$name" .spec.volumeName)"); done
  kubectl delete --ignore-not-found --wait=false pod "$@"
  kubectl delete --wait=false pvc "$@"
  kubectl wait --for delete --timeout 90s pv "${volumes[@]}"
}

# A file of another group lies below a root that is right, and only the policy Always mends it.
groups_follow_policy() {
  local context='.spec.securityContext = {fsGroup: 3000, fsGroupChangePolicy:'
  claim grouped orlop 300Mi
  pod grouped grouped "$context \"Always\"}"
  pods_ready grouped
  kubectl exec grouped -- sh -c 'touch /data/file && chgrp 5 /data/file'
  pod lazy grouped "$context \"OnRootMismatch\"}"
  pods_ready lazy
  equals "$(kubectl exec lazy -- stat -c %g /data /data/file | xargs)" "3000 5"
  pod thorough grouped "$context \"Always\"}"
  pods_ready thorough
  equals "$(kubectl exec thorough -- stat -c %g /data/file)" 3000
  kubectl delete --wait=false pod lazy thorough
  discard grouped
}
