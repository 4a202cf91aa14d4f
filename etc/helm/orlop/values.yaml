# To remove an entry that is set here, set it to null.

image:
  repository: localhost/orlop
  # In quotes. Empty for the chart's appVersion.
  tag: ""
  # sha256:..., which then decides in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: my-registry}].
imagePullSecrets: []

# The kubelet's root folder on the nodes, with no symbolic link in it.
kubeletRoot: /var/lib/kubelet

# The driver csi.orlop.io, for volumes on each node's own disks. pools, classes, config, snapshots,
# statistics, cronjobs and replaceClaims belong to it.
local:
  enabled: true
  # On the nodes: the agent's records, and each pool that has no pool_dir.
  stateDir: /var/lib/orlop
  # For /metrics and the probes, on the node's address.
  port: 9847

# The pools "loop" and "dir" are always there. `plugin` is loop, dir or lvm, and defaults to the
# pool's name; the other keys are that plugin's settings. A pool_dir must exist on every node, or
# the agent's pod does not start there.
pools: {}
#  loop: {pool_dir: /mnt/disk/orlop, reserve: 5Gi}
#  fast: {plugin: loop, pool_dir: /mnt/nvme/orlop}
#  lvm: {volume_group: vg0, thin_pool: pool}

# StorageClasses, by name. Kubernetes cannot change the parameters, reclaimPolicy or
# volumeBindingMode of one that exists.
classes:
  orlop:
    parameters: {type: loop, fsType: xfs}
  orlop-autogrow:
    parameters: {type: loop, fsType: xfs, growLimit: 100Gi}
#  fast:
#    enabled: true
#    default: false
#    parameters: {pool: fast, growLimit: 1Ti, growHold: "on", snapshotSchedule: "@daily"}
#    extraParameters: {}    # those of other plugins, which are not checked
#    reclaimPolicy: Delete
#    volumeBindingMode: WaitForFirstConsumer
#    allowVolumeExpansion: true
#    mountOptions: []
#    allowedTopologies: []
#    annotations: {}
#    labels: {}

# More settings for orlop.conf, such as {log_level: debug, plugins: {autogrow: {horizon: 10s}}}.
# The agent checks those under `plugins` when it starts.
config: {}

snapshots:
  # Adds the VolumeSnapshotClass "orlop". The snapshot CRDs must be installed first.
  enabled: false
  default: true
  deletionPolicy: Delete
  # Only for a cluster that has no snapshot-controller: the agents do its work.
  bind: false

# Pods' and containers' statistics in `orlop stats`. The agent then holds the runtime's socket.
statistics:
  enabled: false
  runtimeSocket: /run/containerd/containerd.sock
  logDir: /var/log/pods

# orlop as the cluster's CronJob controller. First turn off the built-in one, with
# --controllers=*,-cronjob on kube-controller-manager. Every agent may then create Jobs anywhere.
cronjobs:
  enabled: false

# Lets the agents delete claims, as `orlop move` and `orlop import --replace` must.
replaceClaims: false

# The driver nfs.csi.orlop.io, for volumes on an NFS export. Its rights cover every Lease of the
# release's namespace, and in kube-system the control plane's too.
nfs:
  enabled: false
  # The node resolves the name, so a Service's name does not work.
  server: ""
  path: ""
  # Mount options, as in nfs(5).
  options: ""
  stateDir: /var/lib/orlop-nfs
  port: 9848
  # As above. Here volumeBindingMode defaults to Immediate.
  classes:
    orlop-nfs:
      parameters: {type: nfs}
  config: {}

secrets:
  # Lets every agent read all Secrets of this namespace, for classes that name one. It must exist.
  namespace: ""

# These two need prometheus-operator's CRDs, and the labels by which your Prometheus selects them.
podMonitor:
  enabled: false
  labels: {}
  # Empty for Prometheus' own.
  interval: ""
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  without: []

# A ConfigMap with the Grafana dashboard, labelled for the sidecar of Grafana's chart.
dashboard:
  enabled: false
  # Empty for the release's.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}

# The rest is for the pods of both drivers.
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: system-node-critical
# No memory limit: checking a large filesystem needs far more than the agent does, and must not be
# killed halfway.
resources:
  requests: {cpu: 10m, memory: 32Mi}
# How many nodes are upgraded at a time: a number, or a share such as 10%.
maxUnavailable: 1
podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
