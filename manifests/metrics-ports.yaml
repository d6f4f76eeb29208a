# These components listen on 127.0.0.1, and kube-proxy can't be told to listen on the node's address alone. So a
# relay does, on the same ports. Nothing restarts for it, and TLS passes through, so the components still authenticate.
apiVersion: v1
kind: ConfigMap
metadata: {name: metrics-ports, namespace: kube-system}
data:
  haproxy.cfg: |
    global
      maxconn 100
      nbthread 1
    defaults
      mode tcp
      retries 0
      timeout connect 2s
      timeout client 2m
      timeout server 2m
    listen metrics
      bind "${NODE_IP}:2381","${NODE_IP}:10249","${NODE_IP}:10257","${NODE_IP}:10259"
      tcp-request connection reject unless { dst "${SERVED[*]}" }
      server same-port 127.0.0.1
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: metrics-ports
  namespace: kube-system
  labels: {keelyard/role: metrics-ports}
spec:
  selector: {matchLabels: {keelyard/role: metrics-ports}}
  template:
    metadata: {labels: {keelyard/role: metrics-ports}}
    spec:
      automountServiceAccountToken: false
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: relay
          image: pin:haproxy
          command: [haproxy, -db, -f, /settings/haproxy.cfg]
          env:
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            # An address from DHCP is not known to the preview, and may be public.
            - {name: SERVED, value: 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10}
          readinessProbe: {tcpSocket: {port: 10249}, periodSeconds: 2}
          resources: {requests: {cpu: 5m, memory: 16Mi}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: settings, mountPath: /settings}]
      volumes: [{name: settings, configMap: {name: metrics-ports}}]
