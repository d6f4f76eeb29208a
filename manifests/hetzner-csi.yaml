# Hetzner's volumes. The controller holds the project's token, so it stays on the control planes.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: csi.hetzner.cloud}
spec: {attachRequired: true, podInfoOnMount: true, fsGroupPolicy: File, volumeLifecycleModes: [Persistent]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: hcloud-volumes
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: csi.hetzner.cloud
reclaimPolicy: Retain # a claim that is deleted by mistake takes no data with it
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hcloud-csi, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hcloud-csi}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumeclaims/status], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [events], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses, volumeattributesclasses], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hcloud-csi}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hcloud-csi}
subjects: [{kind: ServiceAccount, name: hcloud-csi, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hcloud-csi-controller
  namespace: kube-system
  labels: {keelyard/role: storage}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app.kubernetes.io/name: hcloud-csi-controller}}
  template:
    metadata: {labels: {app.kubernetes.io/name: hcloud-csi-controller}}
    spec:
      serviceAccountName: hcloud-csi
      priorityClassName: system-cluster-critical
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers:
        - name: driver
          image: pin:hcloud-csi-driver
          args: [-controller]
          env:
            - {name: CSI_ENDPOINT, value: "unix:///run/csi/socket"}
            - {name: KUBE_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
          volumeMounts: [{name: socket, mountPath: /run/csi}]
        - name: provisioner
          image: pin:csi-provisioner
          args: [--csi-address=/run/csi/socket, --default-fstype=ext4, --extra-create-metadata, --strict-topology]
          volumeMounts: [{name: socket, mountPath: /run/csi}]
        - name: attacher
          image: pin:csi-attacher
          args: [--csi-address=/run/csi/socket, --default-fstype=ext4]
          volumeMounts: [{name: socket, mountPath: /run/csi}]
        - name: resizer
          image: pin:csi-resizer
          args: [--csi-address=/run/csi/socket]
          volumeMounts: [{name: socket, mountPath: /run/csi}]
      volumes: [{name: socket, emptyDir: {}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hcloud-csi-node
  namespace: kube-system
  labels: {keelyard/role: storage}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: hcloud-csi-node}}
  template:
    metadata: {labels: {app.kubernetes.io/name: hcloud-csi-node}}
    spec:
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: driver
          image: pin:hcloud-csi-driver
          args: [-node]
          env: [{name: CSI_ENDPOINT, value: "unix:///run/csi/socket"}]
          securityContext: {privileged: true}
          volumeMounts:
            - {name: socket, mountPath: /run/csi}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: devices, mountPath: /dev}
        - name: registrar
          image: pin:csi-node-driver-registrar
          args: [--csi-address=/run/csi/socket, --kubelet-registration-path=/var/lib/kubelet/plugins/csi.hetzner.cloud/socket]
          volumeMounts:
            - {name: socket, mountPath: /run/csi}
            - {name: registry, mountPath: /registration}
      volumes:
        - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/csi.hetzner.cloud, type: DirectoryOrCreate}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: devices, hostPath: {path: /dev, type: Directory}}
