# Volumes in a folder of the node that first runs their pod.
apiVersion: v1
kind: Namespace
metadata:
  name: local-path
  labels: {pod-security.kubernetes.io/enforce: privileged} # its helper pods mount the host
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-path
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: rancher.io/local-path
reclaimPolicy: Retain # a claim that is deleted by mistake takes no data with it
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: local-path, namespace: local-path}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: local-path}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: local-path}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: local-path}
subjects: [{kind: ServiceAccount, name: local-path, namespace: local-path}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: local-path, namespace: local-path}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [configmaps, pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: local-path, namespace: local-path}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: local-path}
subjects: [{kind: ServiceAccount, name: local-path, namespace: local-path}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: local-path-config, namespace: local-path}
data:
  config.json: '{"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/var/lib/local-path"]}]}'
  setup: 'mkdir -p "$VOL_DIR" && chmod 777 "$VOL_DIR"'
  teardown: 'rm -rf "${VOL_DIR:?}"'
  helperPod.yaml: |
    {apiVersion: v1, kind: Pod, metadata: {name: helper},
     spec: {tolerations: [{operator: Exists}], containers: [{name: helper, image: "pin:busybox"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: local-path
  namespace: local-path
  labels: {keelyard/role: storage}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: local-path}}
  template:
    metadata: {labels: {app.kubernetes.io/name: local-path}}
    spec:
      serviceAccountName: local-path
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers:
        - name: provisioner
          image: pin:local-path-provisioner
          command: [local-path-provisioner, start, --service-account-name=local-path]
          env: [{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
          resources: {requests: {cpu: 10m, memory: 30Mi}}
          securityContext:
            runAsUser: 65532
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
