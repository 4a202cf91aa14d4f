{{- define "orlop.daemonSet" -}}
{{- $root := clean .Values.kubeletRoot }}
{{- $port := int .own.port }}
{{- $statistics := and (not .shared) .Values.statistics.enabled }}
{{- $socket := clean .Values.statistics.runtimeSocket }}
{{- $pools := dict }}
{{- $lvm := dict }}
{{- range .pools }}
{{- with get (. | default dict) "pool_dir" }}
{{- $_ := set $pools (printf "pool-%.8s" (sha256sum (clean .))) (clean .) }}
{{- end }}
{{- end }}
{{- if has "lvm" (include "orlop.pools" . | fromJson | values) }}
{{- $lvm = dict "lvm-config" "/etc/lvm" "lvm-locks" "/run/lock/lvm" "lvm-run" "/run/lvm" "udev" "/run/udev" }}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "orlop.labels" . | nindent 4 }}
spec:
  {{- $selector := dict "app.kubernetes.io/name" .name }}
  selector:
    matchLabels: {{ toJson $selector }}
  # No surge: a node's state folder takes one agent at a time.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ toJson .Values.maxUnavailable }}
      maxSurge: 0
  template:
    metadata:
      labels: {{- merge $selector (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "orlop.conf" . | sha256sum)) (.Values.podAnnotations | default dict)
              (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $port))
            | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .name }}
      {{- range list "priorityClassName" "nodeSelector" "tolerations" "affinity" "imagePullSecrets" }}
      {{- if get $.Values . }}
      {{- pick $.Values . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      # Volumes must not wait for the pod network.
      hostNetwork: true
      dnsPolicy: Default
      # To name the processes that keep a volume busy.
      hostPID: true
      containers:
        - name: orlop
          {{- with .Values.image }}
          image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          command: [orlopd, -c, /etc/orlop/orlop.conf]
          args:
            - --set
            - listen=[$(POD_IP)]:{{ $port }}
            {{- if .shared }}
            - --set
            - lease_namespace=$(POD_NAMESPACE)
            {{- else }}
            - --set
            - plugins.csi.capacity_namespace=$(POD_NAMESPACE)
            {{- if .Values.snapshots.bind }}
            - --set
            - plugins.snapshots.bind=true
            {{- end }}
            {{- if .Values.cronjobs.enabled }}
            - --set
            - plugins.cronjob.lease_namespace=$(POD_NAMESPACE)
            {{- end }}
            {{- end }}
            {{- if $statistics }}
            - --set
            - {{ printf "plugins.cri.endpoint=unix://%s" $socket | replace "$" "$$" | quote }}
            - --set
            - plugins.cgroup.cgroup_dir=/host/sys/fs/cgroup
            {{- end }}
          env:
            - name: ORLOP_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # libcurl drags GnuTLS in without using it. Left asleep, it takes less memory.
            - name: GNUTLS_NO_IMPLICIT_INIT
              value: "1"
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          securityContext:
            privileged: true
          ports:
            - name: metrics
              containerPort: {{ $port }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          # The default path would leave a file in the host's /dev.
          terminationMessagePath: /tmp/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/orlop, readOnly: true}
            - {name: state, mountPath: /var/lib/{{ .name }}, mountPropagation: Bidirectional}
            # At the same path as on the host, since the kubelet's calls name paths.
            - {name: kubelet, mountPath: {{ quote $root }}, mountPropagation: Bidirectional}
            {{- if not .shared }}
            - {name: dev, mountPath: /dev}
            # A pod's own sysfs can be read-only, and loop devices are tuned through it.
            - {name: sys, mountPath: /sys}
            {{- end }}
            {{- range $name, $path := merge dict $pools $lvm }}
            - {name: {{ $name }}, mountPath: {{ quote $path }}, mountPropagation: HostToContainer}
            {{- end }}
            {{- if $statistics }}
            # The socket's folder, so that a restarted runtime is found again.
            - {name: runtime, mountPath: {{ quote (dir $socket) }}, mountPropagation: HostToContainer}
            - {name: logs, mountPath: {{ quote .Values.statistics.logDir }}, readOnly: true}
            - {name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .name }}}
        - name: state
          hostPath: {path: {{ quote (clean .own.stateDir) }}, type: DirectoryOrCreate}
        - name: kubelet
          hostPath: {path: {{ quote $root }}, type: Directory}
        {{- if not .shared }}
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: sys
          hostPath: {path: /sys, type: Directory}
        {{- end }}
        {{- range $name, $path := $pools }}
        # Never made here: where its disk is missing, volumes would land on the node's root disk.
        - name: {{ $name }}
          hostPath: {path: {{ quote $path }}, type: Directory}
        {{- end }}
        {{- range $name, $path := $lvm }}
        - name: {{ $name }}
          hostPath: {path: {{ $path }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if $statistics }}
        - name: runtime
          hostPath: {path: {{ quote (dir $socket) }}, type: Directory}
        - name: logs
          hostPath: {path: {{ quote .Values.statistics.logDir }}, type: Directory}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
