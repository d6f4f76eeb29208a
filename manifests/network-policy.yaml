# kube-router's firewall alone: it enforces NetworkPolicies, and leaves the network to Flannel and kube-proxy.
apiVersion: v1
kind: ServiceAccount
metadata: {name: network-policy, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: keelyard-network-policy}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: keelyard-network-policy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelyard-network-policy}
subjects: [{kind: ServiceAccount, name: network-policy, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: network-policy
  namespace: kube-system
  labels: {keelyard/role: network-policy}
spec:
  selector: {matchLabels: {keelyard/role: network-policy}}
  template:
    metadata: {labels: {keelyard/role: network-policy, app.kubernetes.io/name: kube-router}}
    spec:
      serviceAccountName: network-policy
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: kube-router
          image: pin:kube-router
          args: [--run-firewall=true, --run-router=false, --run-service-proxy=false, --enable-cni=false]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          startupProbe: {httpGet: {port: 20244, path: /healthz}, periodSeconds: 1, failureThreshold: 180}
          livenessProbe: {httpGet: {port: 20244, path: /healthz}, failureThreshold: 5, timeoutSeconds: 5}
          resources: {requests: {cpu: 50m, memory: 64Mi}}
          securityContext: # its files stay writable: at its start, the image links iptables to the node's kind
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW]}
          volumeMounts: [{name: xtables-lock, mountPath: /run/xtables.lock}]
      volumes: [{name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}]
