apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: orlop
spec:
  template:
    metadata:
      annotations:
        prometheus.io/port: "9848"
    spec:
      containers:
        - name: orlop
          args:
            - --set
            - listen=[$(POD_IP)]:9848
            - --set
            - lease_namespace=$(POD_NAMESPACE)
          ports:
            - {containerPort: 9847, $patch: delete}
            - {name: metrics, containerPort: 9848}
          volumeMounts:
            - {mountPath: /var/lib/orlop, $patch: delete}
            - {mountPath: /dev, $patch: delete}
            - {mountPath: /sys, $patch: delete}
            - {name: state, mountPath: /var/lib/orlop-nfs, mountPropagation: Bidirectional}
      volumes:
        - name: state
          hostPath: {path: /var/lib/orlop-nfs}
        - {name: dev, $patch: delete}
        - {name: sys, $patch: delete}
