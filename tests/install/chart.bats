#!/usr/bin/env bats
# The Helm chart, with no cluster: it agrees with etc/kubernetes, and it handles users' values.
# tests/cluster/driver.bats and oldest.bats install it.

load ../e2e/lib/common

PATH=${K8S_BIN:+$K8S_BIN:}$PATH
CHART=$ORLOP_SOURCE/etc/helm/orlop
KUSTOMIZE=$ORLOP_SOURCE/etc/kubernetes
NFS=nfs.enabled=true,nfs.server=nfs.example,nfs.path=/srv/orlop

setup() {
  HELMS=("$(command -v helm)" "${K8S_OLDEST_BIN:-/var/tmp/orlop-k8s-oldest/bin}/helm") || true
  [[ -O ${HELMS[1]} && -n ${HELMS[0]} ]] || skip "needs the two Helms of etc/install-deps all"
  HELM=${HELMS[0]}
  export KUBECONFIG=$BATS_TEST_TMPDIR/none HOME=$BATS_TEST_TMPDIR
  cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
  :
}

# Turns a stream of YAML objects into a JSON array.
to_json() {
  kubectl patch --local --filename - --type merge --patch '{}' --output json | jq --slurp .
}

# render [HELM-OPTION...]: the chart's objects, as JSON.
render() {
  "$HELM" template orlop "$CHART" --namespace kube-system "$@" >rendered && to_json <rendered
}

# Takes out what may differ: each tool's own labels, how a change of the configuration reaches the
# pods, that file's layout and comments, and the namespace that kustomize gives a cluster's policy.
comparable() {
  jq --sort-keys '
    def settings: reduce (gsub("#.*"; "") | scan("\\w+ = (?:\\{|[^;]*)|\\}")) as $token ({at: []};
      ($token | split(" = ")) as [$key, $value]
      | if $key == "}" then .at |= .[:-1]
        elif $value == "{" then .at += [$key]
        else .all[.at + [$key] | join(".")] = $value end) | .all;
    def unhashed: sub("-[a-z0-9]{10}$"; "");
    map(select(.kind != "Namespace")
      | .metadata.labels |= (. // {} | with_entries(select(.key | startswith("app.kubernetes.io/") | not)))
      | .metadata.annotations |= (. // {} | del(.["helm.sh/resource-policy"]))
      | if .kind == "ConfigMap" then .metadata.name |= unhashed | .data["orlop.conf"] |= settings
        elif .kind == "DaemonSet" then .spec.template |= (del(.metadata.annotations["checksum/config"])
          | .spec.volumes |= (map(if .configMap then .configMap.name |= unhashed else . end) | sort_by(.name))
          | .spec.containers[].volumeMounts |= sort_by(.name))
        elif .kind | startswith("Validating") then del(.metadata.namespace)
        else . end)
    | sort_by(.kind, .metadata.name, .metadata.namespace)'
}

# agrees FOLDER SETTINGS [FILE]: with the settings, the chart is that kustomization and that file.
agrees() {
  { kubectl kustomize "$KUSTOMIZE/$1" && echo --- && cat "${3:-/dev/null}"; } | to_json | comparable >theirs
  jq -e 'any(.kind == "ConfigMap" and .data["orlop.conf"]["plugins.kubernetes.enabled"] == "true")' theirs
  for HELM in "${HELMS[@]}"; do
    render --set "$2" | comparable | diff --unified theirs -
  done
}

# conf NAME: that driver's orlop.conf, from the objects on standard input.
conf() {
  jq -r --arg name "$1" '.[] | select(.kind == "ConfigMap" and .metadata.name == $name) | .data["orlop.conf"]'
}

# refuses VALUES TEXT...: each Helm refuses this YAML, in words that have each text.
refuses() {
  local helm text
  echo "$1" >values.yaml
  for helm in "${HELMS[@]}"; do
    run -1 "$helm" template orlop "$CHART" --values values.yaml
    for text in "${@:2}"; do says "$text"; done
  done
}

@test "the chart agrees with the base, with each overlay, and with the files of rights" {
  local -A settings=(
    [cronjob]=cronjobs.enabled=true
    [nfs]="$NFS,local.enabled=false"
    [snapshot-binding]="snapshots.enabled=true,snapshots.bind=true"
    [snapshots]=snapshots.enabled=true
    [statistics]=statistics.enabled=true
  )
  agrees . local.enabled=true
  for overlay in "$KUSTOMIZE"/overlays/*; do
    agrees "overlays/${overlay##*/}" "${settings[${overlay##*/}]:?the chart lacks $overlay}"
  done
  agrees . secrets.namespace=orlop-secrets "$KUSTOMIZE/secrets.yaml"
  agrees . replaceClaims=true "$KUSTOMIZE/replace-claims.yaml"
}

@test "with everything on, it has the examples' alerts and dashboard, and nothing that holds data" {
  for HELM in "${HELMS[@]}"; do
    "$HELM" lint --strict "$CHART" --values "$ORLOP_SOURCE/tests/data/chart-values.yaml"
    render --namespace storage --values "$ORLOP_SOURCE/tests/data/chart-values.yaml" >objects
    not grep kube-system objects
    # An uninstall deletes all of these.
    equals "$(jq -r '[.[].kind] | unique | join(" ")' objects)" "$(echo CSIDriver ClusterRole{,Binding} \
      ConfigMap DaemonSet PodMonitor PrometheusRule Role{,Binding} ServiceAccount StorageClass \
      ValidatingAdmissionPolicy{,Binding} VolumeSnapshotClass)"
    jq -e 'group_by(.kind, .metadata.name, .metadata.namespace) | all(length == 1)' objects
    for driver in orlop orlop-nfs; do
      conf $driver <objects >orlop.conf
      orlopd -c orlop.conf --check-config
    done

    for file in "$ORLOP_SOURCE"/etc/prometheus/*; do
      printf '%s\n' --- 'apiVersion: v1' 'kind: Rules' && cat "$file"
    done | to_json | jq -S '[.[].groups[] | del(.rules[] | select(.alert == "OrlopVolumeNearlyFull"))]' |
      diff - <(jq -S '.[] | select(.kind == "PrometheusRule") | .spec.groups' objects)
    jq -j '.[] | .data["orlop.json"] // empty' objects | cmp - "$ORLOP_SOURCE/etc/grafana/orlop.json"
    jq -e 'map(select(.kind == "DaemonSet") | .spec.template.metadata.labels["app.kubernetes.io/name"]) ==
      map(select(.kind == "PodMonitor" and .spec.podMetricsEndpoints[0].honorLabels) | .spec.selector.matchLabels[])' objects
  done
}

@test "another root of the kubelet, and pools, reach both the configuration and the pod" {
  render --values "$ORLOP_SOURCE/tests/data/chart-values.yaml" >objects
  not grep /var/lib/kubelet objects
  run -0 conf orlop <objects
  says 'endpoint = "/var/lib/k0s/kubelet/plugins/csi.orlop.io/csi.sock";'
  says 'root_dir = "/var/lib/k0s/kubelet";'
  # shellcheck disable=SC2016 # for jq
  run -0 jq -r '.[] | select(.kind == "DaemonSet" and .metadata.name == "orlop") | .spec.template.spec
    | INDEX(.volumes[]; .name) as $volumes | .containers[0].volumeMounts[]
    | [.mountPath, $volumes[.name].hostPath[]?] | join(" ") + ";"' objects
  says "/var/lib/k0s/kubelet /var/lib/k0s/kubelet Directory;"
  says "/var/lib/orlop /srv/orlop-state DirectoryOrCreate;"
  says "/run/lock/lvm /run/lock/lvm DirectoryOrCreate;"
  says "/mnt/nvme/orlop /mnt/nvme/orlop Directory;"
  says "/mnt/disk/orlop /mnt/disk/orlop Directory;"
}

@test "users' text stays text, and numbers stay whole" {
  cat >values.yaml <<'END'
pools:
  loop: {reserve: 10737418240, overcommit: 3, pool_dir: '/mnt/a "b"; \n #c $(D) {{ é'}
  dir: {reserve: 0}
classes:
  orlop: {parameters: {thin: true, growHold: on, growLimit: 107374182400, fsType: null}}
  orlop-autogrow: null
  "123": {enabled: true}
  unset:
config: {trim: false, plugins: {csi: null, embedded: {enabled: false}}}
END
  cat >odd.yaml <<'END'
config: {plugins: {autogrow: {horizon: "a\"; b = \"\\\\c\\n\t\n---\n#é\\"}}}
END
  for HELM in "${HELMS[@]}"; do
    render --values values.yaml >objects
    conf orlop <objects >orlop.conf
    orlopd -c orlop.conf --check-config
    grep -F 'reserve = "10737418240";' orlop.conf
    grep -F 'trim = false;' orlop.conf
    grep -F registration_dir orlop.conf
    # shellcheck disable=SC2016 # it is text
    jq -e --arg path '/mnt/a "b"; \n #c $(D) {{ é' '[.. | select(. == $path)] | length == 2' objects
    equals "$(jq -c 'map(select(.kind == "StorageClass") | [.metadata.name, .parameters])' objects)" \
      '[["123",{}],["orlop",{"growHold":"true","growLimit":"107374182400","thin":"true","type":"loop"}]]'

    # The agent repeats a value that it refuses.
    render --values odd.yaml | conf orlop >orlop.conf
    run ! orlopd -c orlop.conf --check-config
    says 'not "a"; b = "\\c\n'
    says '#é\"'
  done
}

@test "the values on the chart's page give notify a Secret that only root can read" {
  awk '/^```/ { inside = !inside; next } inside' "$CHART/README.md" >values.yaml
  for HELM in "${HELMS[@]}"; do
    render --values values.yaml >objects
    conf orlop <objects >orlop.conf
    orlopd -c orlop.conf --check-config
    # shellcheck disable=SC2016 # for jq
    folder=$(jq -er '.[] | select(.kind == "DaemonSet") | .spec.template.spec
      | (.volumes[] | select(.secret.defaultMode == 256).name) as $name
      | .containers[0].volumeMounts[] | select(.name == $name).mountPath' objects)
    grep -F "url_file = \"$folder/url\";" orlop.conf
  done
}

@test "a change of the configuration rolls only the pods that it concerns" {
  pods() {
    render --set "$NFS" "${@:2}" | jq --arg name "$1" \
      '.[] | select(.kind == "DaemonSet" and .metadata.name == $name) | .spec.template'
  }
  before=$(pods orlop)
  not equals "$(pods orlop --set config.log_level=debug)" "$before"
  not equals "$(pods orlop --set pools.loop.reserve=1Gi)" "$before"
  equals "$(pods orlop --set nfs.options=noatime,classes.more.default=true,podMonitor.enabled=true)" "$before"
}

@test "typos and bad values are refused by name" {
  refuses 'kubletRoot: /a' kubletRoot 'not allowed'
  refuses 'kubeletRoot: var/lib/kubelet' kubeletRoot pattern
  refuses 'image: {tag: 1.10}' tag string
  refuses 'image: {repository: "localhost/orlop:1"}' repository pattern
  refuses 'snapshots: {enabled: "yes"}' enabled boolean
  refuses 'pools: {loop: {pooldir: /a}}' pooldir 'not allowed'
  refuses 'pools: {loop: {reserve: 5}}' 'pools.loop.reserve: 5 would count bytes'
  refuses 'classes: {a: {parameters: {growLimit: 100}}}' 'add a unit, as in 100Gi'
  refuses 'pools: {loop: {reserve: 5GB}}' reserve 'Mi|Gi'
  refuses 'pools: {dir: {overcommit: 2}}' 'pools.dir: dir has no setting overcommit'
  refuses 'pools: {fast: {pool_dir: /a}}' 'pools.fast needs plugin'
  refuses 'pools: {lvm: {}}' 'pools.lvm needs volume_group'
  refuses 'pools: {loop: {pool_dir: /var/lib/kubelet/a}}' 'pools.loop.pool_dir lies within kubeletRoot'
  refuses 'classes: {a: {parameters: {growlimit: 1Gi}}}' growlimit 'not allowed'
  refuses 'classes: {a: {parameters: {growThreshold: 80}}}' growThreshold string
  refuses 'classes: {a: {parameters: {pool: fast}}}' 'class a: there is no pool "fast"'
  refuses 'classes: {a: {parameters: {pool: dir, type: loop}}}' 'the pool dir is of type dir, not loop'
  refuses 'classes: {a: {parameters: {type: nfs}}}' nfs.classes
  refuses 'config: {state_dir: /a}' state_dir 'not allowed'
  refuses 'config: {plugins: {a: {"b = 1; c": 1}}}' 'b = 1; c' pattern
  refuses 'config: {plugins: {a: {b: "\0"}}}' 'control character'
  refuses 'nfs: {enabled: true, server: a}' 'needs nfs.server and nfs.path'
  refuses 'nfs: {enabled: true, server: a, path: /a, classes: {orlop: {}}}' 'class orlop is under both'
  refuses 'secrets: {namespace: kube-system}' 'a namespace of its own'
  refuses 'prometheusRule: {enabled: true, without: [Typo]}' 'no alert "Typo"' OrlopNotReady
  refuses 'tolerations: [{operater: Exists}]' operater 'not allowed'
}

@test "no pool may take the name of another plugin" {
  for plugin in "$ORLOP_SOURCE"/plugins/*/*/; do
    name=$(basename "$plugin")
    [[ $name != loop ]] || continue
    run -1 helm template "$CHART" --set "pools.$name.plugin=loop"
    says "pools.$name: that name is another plugin's"
  done
}
