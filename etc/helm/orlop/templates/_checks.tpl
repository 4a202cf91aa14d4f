{{- /* What values.schema.json cannot say, or not clearly. */}}
{{- define "orlop.checkValues" -}}
{{- with .Values }}
{{- if not (or .local.enabled .nfs.enabled) }}
{{- fail "there is no driver to install: set local.enabled or nfs.enabled" }}
{{- end }}
{{- if and .nfs.enabled (not (and .nfs.server .nfs.path)) }}
{{- fail "nfs.enabled needs nfs.server and nfs.path" }}
{{- end }}
{{- if and .local.enabled .nfs.enabled (eq (int .local.port) (int .nfs.port)) }}
{{- fail "local.port and nfs.port must differ: both drivers listen on the node's address" }}
{{- end }}
{{- if and .local.enabled .nfs.enabled }}
{{- range $name, $class := .nfs.classes }}
{{- if and (kindIs "map" $class) (kindIs "map" (get $.Values.classes $name)) }}
{{- fail (printf "the class %s is under both classes and nfs.classes: rename one, or set it to null" $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .snapshots.bind (not .snapshots.enabled) }}
{{- fail "snapshots.bind needs snapshots.enabled" }}
{{- end }}
{{- range list "snapshots" "statistics" "cronjobs" }}
{{- if and (get $.Values .).enabled (not $.Values.local.enabled) }}
{{- fail (printf "%s.enabled needs local.enabled" .) }}
{{- end }}
{{- end }}
{{- if has .secrets.namespace (list $.Release.Namespace "kube-system") }}
{{- fail "secrets.namespace must be a namespace of its own: every agent can read all of its Secrets" }}
{{- end }}

{{- /* A pool would replace the plugin of its name. libconfig reads the last two as values. */}}
{{- $taken := splitList " " (print "autogrow block btrfs calendar cgroup cri cron cronjob csi docker "
      "embedded ext jobs kubelet kubernetes mounts nfs notify snapshots statfs summary transfer xfs "
      "true false") }}
{{- $folders := dict "kubeletRoot" .kubeletRoot "local.stateDir" .local.stateDir "nfs.stateDir" .nfs.stateDir }}
{{- range $name, $pool := .pools }}
{{- if kindIs "map" $pool }}
{{- $plugin := $pool.plugin | default $name }}
{{- $plugins := list "loop" "dir" "lvm" }}
{{- if or (has $name $taken) (and (has $name $plugins) (ne $name $plugin)) }}
{{- fail (printf "pools.%s: that name is another plugin's, or reserved: choose another" $name) }}
{{- else if not (has $plugin $plugins) }}
{{- fail (printf "pools.%s needs plugin: loop, dir or lvm" $name) }}
{{- else if and (eq $plugin "lvm") (not $pool.volume_group) }}
{{- fail (printf "pools.%s needs volume_group" $name) }}
{{- end }}
{{- $settings := get (dict
      "loop" (list "pool_dir" "reserve" "overcommit" "max_pause")
      "dir" (list "pool_dir" "reserve" "scan_interval" "scan_timeout")
      "lvm" (list "volume_group" "thin_pool" "tag" "reserve" "overcommit" "full_percent" "resize_disks")) $plugin }}
{{- range $key, $value := omit $pool "plugin" "enabled" }}
{{- if not (has $key $settings) }}
{{- fail (printf "pools.%s: %s has no setting %s, only %s" $name $plugin $key (join ", " $settings)) }}
{{- end }}
{{- end }}
{{- include "orlop.checkSize" (list (printf "pools.%s.reserve" $name) $pool.reserve) }}
{{- with $pool.pool_dir }}
{{- $_ := set $folders (printf "pools.%s.pool_dir" $name) . }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Mounts within these propagate to the host, so one inside another would be stacked there. */}}
{{- range $key, $path := $folders }}
{{- range $otherKey, $other := omit $folders $key }}
{{- if hasPrefix (print (clean $other) "/") (print (clean $path) "/") }}
{{- fail (printf "%s lies within %s, %s: give it a folder of its own" $key $otherKey $other) }}
{{- end }}
{{- end }}
{{- if and (ne $key "local.stateDir") (hasPrefix "/var/lib/orlop/" (print (clean $path) "/")) }}
{{- fail (printf "%s lies within /var/lib/orlop, where the pod has its state: choose another folder" $key) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes the name of a size and its value. A bare number below a million has surely lost its unit. */}}
{{- define "orlop.checkSize" -}}
{{- $size := include "orlop.text" (last .) }}
{{- if regexMatch "^[1-9][0-9]{0,5}$" $size }}
{{- fail (printf "%s: %s would count bytes: add a unit, as in %sGi" (first .) $size $size) }}
{{- end }}
{{- end }}

{{- /* Takes a driver and one of its StorageClasses. */}}
{{- define "orlop.checkClass" -}}
{{- $driver := index . 0 }}
{{- $class := index . 1 }}
{{- $name := $class.metadata.name }}
{{- include "orlop.checkSize" (list (printf "class %s: growLimit" $name) $class.parameters.growLimit) }}

{{- $pools := include "orlop.pools" $driver | fromJson }}
{{- $type := $class.parameters.type | default "" }}
{{- $pool := $class.parameters.pool | default "" }}
{{- if and $pool (not (hasKey $pools $pool)) }}
{{- fail (printf "class %s: there is no pool %q: the pools are %s" $name $pool (keys $pools | sortAlpha | join ", ")) }}
{{- else if has $type (list "loop" "dir" "lvm" "nfs") }}
{{- if and $pool (ne $type (get $pools $pool)) }}
{{- fail (printf "class %s: the pool %s is of type %s, not %s" $name $pool (get $pools $pool) $type) }}
{{- else if not (has $type (values $pools)) }}
{{- fail (printf "class %s: %s has no pool of type %s: NFS classes go under nfs.classes, and others need an entry in pools" $name $driver.driver $type) }}
{{- end }}
{{- end }}

{{- /* The API server would refuse this too, but only once the rest of an upgrade had been applied. */}}
{{- with lookup "storage.k8s.io/v1" "StorageClass" "" $name }}
{{- $live := . }}
{{- range $field, $default := dict "provisioner" "" "parameters" dict "reclaimPolicy" "Delete" "volumeBindingMode" "" }}
{{- $old := get $live $field | default $default | toJson }}
{{- $new := get $class $field | default $default | toJson }}
{{- if ne $old $new }}
{{- fail (printf "class %s: Kubernetes cannot change its %s from %s to %s. Keep that, or run \"kubectl delete storageclass %s\" and try again; its volumes stay" $name $field $old $new $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* With --take-ownership, Helm would take the other's rights and leave its agents running. */}}
{{- define "orlop.checkAlone" -}}
{{- range (lookup "apps/v1" "DaemonSet" "" "").items }}
{{- if and (eq .metadata.name $.name) (ne .metadata.namespace $.Release.Namespace) }}
{{- fail (printf "%s runs in the namespace %s already: install there, or remove that first" $.name .metadata.namespace) }}
{{- end }}
{{- end }}
{{- end }}

{{- /*
Refuses to take a pool or a folder from a running driver that has volumes, as an upgrade that
forgets the values would. Nothing would be deleted, but the volumes could no longer be mounted.
*/}}
{{- define "orlop.checkVolumes" -}}
{{- $live := lookup "apps/v1" "DaemonSet" .Release.Namespace .name }}
{{- $ours := eq .Release.Name (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) }}
{{- if and $live (or .own.enabled $ours) }}
{{- $loss := ternary "" "its agents" .own.enabled }}

{{- $kept := list }}
{{- range (include "orlop.daemonSet" . | fromYaml).spec.template.spec.volumes }}
{{- $kept = append $kept (dig "hostPath" "path" "" . | clean) }}
{{- end }}
{{- /* In a DaemonSet that is being taken over, any folder may be a pool. */}}
{{- range $live.spec.template.spec.volumes }}
{{- if and .hostPath (or (not $ours) (regexMatch "^(state|kubelet|pool-[0-9a-f]{8})$" .name)) }}
{{- if not (has (clean .hostPath.path) $kept) }}
{{- $loss = $loss | default (print "the folder " .hostPath.path) }}
{{- end }}
{{- end }}
{{- end }}

{{- $pools := include "orlop.pools" . | fromJson }}
{{- range (lookup "v1" "PersistentVolume" "" "").items }}
{{- if eq $.driver (dig "spec" "csi" "driver" "" .) }}
{{- $pool := dig "spec" "csi" "volumeAttributes" "pool" "" . }}
{{- if and $pool (not (hasKey $pools $pool)) }}
{{- $loss = $loss | default (print "the pool " $pool) }}
{{- end }}
{{- if $loss }}
{{- fail (printf "%s has volumes, and would lose %s. Are your values missing? If you mean it, run \"kubectl -n %s delete daemonset %s\" and try again" $.driver $loss $.Release.Namespace $.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
