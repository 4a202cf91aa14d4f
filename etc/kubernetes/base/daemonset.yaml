apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: orlop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: orlop
  # No surge: a node's state folder takes one agent at a time.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: orlop
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9847"
    spec:
      serviceAccountName: orlop
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # Volumes must not wait for the pod network.
      hostNetwork: true
      dnsPolicy: Default
      # To name the processes that keep a volume busy.
      hostPID: true
      containers:
        - name: orlop
          image: localhost/orlop:0.2.0
          imagePullPolicy: IfNotPresent
          command: [orlopd, -c, /etc/orlop/orlop.conf]
          args:
            - --set
            - listen=[$(POD_IP)]:9847
            - --set
            - plugins.csi.capacity_namespace=$(POD_NAMESPACE)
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
          securityContext:
            privileged: true
          ports:
            - name: metrics
              containerPort: 9847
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
          # No memory limit: checking a large filesystem needs far more than the agent does, and
          # must not be killed halfway.
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          # The default path would leave a file in the host's /dev.
          terminationMessagePath: /tmp/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/orlop, readOnly: true}
            - {name: state, mountPath: /var/lib/orlop, mountPropagation: Bidirectional}
            # At the same path as on the host, since the kubelet's calls name paths.
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: dev, mountPath: /dev}
            # A pod's own sysfs can be read-only, and loop devices are tuned through it.
            - {name: sys, mountPath: /sys}
      volumes:
        - name: config
          configMap: {name: orlop}
        - name: state
          hostPath: {path: /var/lib/orlop, type: DirectoryOrCreate}
        - name: kubelet
          hostPath: {path: /var/lib/kubelet, type: Directory}
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: sys
          hostPath: {path: /sys, type: Directory}
