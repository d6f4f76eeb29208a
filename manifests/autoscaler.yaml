# Upstream's cluster-autoscaler, and the rights of Keelyard's joiner. The code adds the image and the node groups.
apiVersion: v1
kind: ServiceAccount
metadata: {name: keelyard-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "keelyard:cluster-autoscaler"}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
  - {apiGroups: [""], resources: [nodes], verbs: [update]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "keelyard:cluster-autoscaler"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "keelyard:cluster-autoscaler"}
subjects: [{kind: ServiceAccount, name: keelyard-autoscaler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "keelyard:cluster-autoscaler", namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "keelyard:cluster-autoscaler", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "keelyard:cluster-autoscaler"}
subjects: [{kind: ServiceAccount, name: keelyard-autoscaler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "keelyard:joiner"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [keelyard-joiner], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "keelyard:joiner"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "keelyard:joiner"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: keelyard-joiner}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: keelyard-autoscaler, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keelyard-autoscaler
  namespace: kube-system
  labels: {keelyard/role: autoscaler}
spec:
  strategy: {type: Recreate} # the old one must order no server of a pool that has gone
  selector: {matchLabels: {app.kubernetes.io/name: keelyard-autoscaler}}
  template:
    metadata: {labels: {app.kubernetes.io/name: keelyard-autoscaler}}
    spec:
      serviceAccountName: keelyard-autoscaler
      dnsPolicy: Default # CoreDNS may be what waits for a node
      priorityClassName: system-cluster-critical
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      volumes: [{name: config, configMap: {name: keelyard-autoscaler}}]
      containers:
        - name: autoscaler
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=hetzner
            - --enforce-node-group-min-size
            - --expander=least-waste
            - --node-delete-delay-after-taint=20s # for the joiner to take ingress off the node
          env:
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
            - {name: HCLOUD_NETWORK, valueFrom: {secretKeyRef: {name: hcloud, key: network}}}
            - {name: HCLOUD_CLUSTER_CONFIG_FILE, value: /config/cluster.json}
            - {name: HCLOUD_PUBLIC_IPV4, value: "false"}
            - {name: HCLOUD_PUBLIC_IPV6, value: "false"}
          volumeMounts: [{name: config, mountPath: /config, readOnly: true}]
          resources: {requests: {cpu: 20m, memory: 100Mi}}
          securityContext:
            runAsUser: 65532
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
