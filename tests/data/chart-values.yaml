# The Helm chart with everything turned on.
image: {repository: "localhost:5000/team/orlop", tag: "1.10"}
imagePullSecrets: [{name: pull}]
kubeletRoot: /var/lib/k0s/kubelet/
local: {stateDir: /srv/orlop-state}
pools:
  loop: {pool_dir: /mnt/nvme/orlop, reserve: 5Gi, overcommit: 2, max_pause: 30s}
  folders: {plugin: dir, pool_dir: /mnt/disk/orlop/, scan_interval: 1m30s, scan_timeout: 5m}
  lvm: {volume_group: vg0, thin_pool: pool, tag: k8s, full_percent: 85, resize_disks: false}
classes:
  thin:
    default: true
    parameters: {type: lvm, thin: true, fsType: ext4, growLimit: 1Ti, growThreshold: 90%, growStep: 1Gi}
    reclaimPolicy: Retain
    volumeBindingMode: Immediate
    allowVolumeExpansion: false
    mountOptions: [noatime]
    allowedTopologies: [{matchLabelExpressions: [{key: disk, values: [fast]}]}]
    annotations: {team: shop}
    labels: {team: shop}
  folders: {parameters: {pool: folders, snapshotSchedule: "@daily", snapshotKeep: daily=7}}
config:
  log_level: debug
  log_format: json
  workers: 4
  trim: false
  call_timeout: 20m
  client_timeout: 2m
  health_interval: 10s
  pool_interval: 2m
  lease_duration: 30s
  resync_interval: 1h
  plugins: {autogrow: {horizon: 10s, notice_writes: false}}
snapshots: {enabled: true, bind: true}
statistics: {enabled: true, runtimeSocket: /run/k0s/containerd.sock, logDir: /srv/logs}
cronjobs: {enabled: true}
replaceClaims: true
nfs: {enabled: true, server: nfs.example, path: /srv/orlop, options: "nconnect=4,noatime"}
secrets: {namespace: orlop-secrets}
podMonitor: {enabled: true, interval: 15s, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}, without: [OrlopVolumeNearlyFull]}
dashboard: {enabled: true, annotations: {grafana_folder: Storage}}
nodeSelector: {disk: fast}
tolerations: [{key: storage, operator: Equal, value: "yes", effect: NoSchedule}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
resources: {requests: {cpu: 0.1}, limits: {cpu: 2}}
maxUnavailable: 10%
podAnnotations: {prometheus.io/scrape: "false"}
podLabels: {team: shop, app.kubernetes.io/name: ignored}
extraEnv: [{name: TZ, value: Europe/Paris}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
