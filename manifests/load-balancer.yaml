# MetalLB in layer 2 mode. It runs without its webhook, which would refuse all edits while its one pod is down.
apiVersion: v1
kind: Namespace
metadata:
  name: metallb-system
  labels: {pod-security.kubernetes.io/enforce: privileged} # for the host's network
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller, namespace: metallb-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: keelyard-metallb-controller}
rules:
  - {apiGroups: [""], resources: [namespaces, services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [metallb.io], resources: [configurationstates], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: keelyard-metallb-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelyard-metallb-controller}
subjects: [{kind: ServiceAccount, name: controller, namespace: metallb-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: controller, namespace: metallb-system}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, list]} # the key that the speakers share
  - {apiGroups: [apps], resources: [deployments], resourceNames: [controller], verbs: [get]}
  - {apiGroups: [metallb.io], resources: [communities, ipaddresspools], verbs: [get, list, watch]}
  - {apiGroups: [metallb.io], resources: [ipaddresspools/status], verbs: [update]}
  - apiGroups: [metallb.io]
    resources: [configurationstates, configurationstates/status]
    verbs: [create, get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller, namespace: metallb-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller}
subjects: [{kind: ServiceAccount, name: controller, namespace: metallb-system}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: speaker, namespace: metallb-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: keelyard-metallb-speaker}
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [metallb.io], resources: [configurationstates, servicel2statuses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: keelyard-metallb-speaker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelyard-metallb-speaker}
subjects: [{kind: ServiceAccount, name: speaker, namespace: metallb-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: speaker, namespace: metallb-system}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch]}
  - apiGroups: [metallb.io]
    resources: [bfdprofiles, bgpadvertisements, bgppeers, communities, ipaddresspools, l2advertisements, servicebgpstatuses]
    verbs: [get, list, watch]
  - apiGroups: [metallb.io]
    resources: [configurationstates, configurationstates/status, servicel2statuses, servicel2statuses/status]
    verbs: [create, delete, get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: speaker, namespace: metallb-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: speaker}
subjects: [{kind: ServiceAccount, name: speaker, namespace: metallb-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: speaker, namespace: metallb-system}
data:
  excludel2.yaml: |
    announcedInterfacesToExclude: [^lo$, ^veth, ^cni, ^flannel, ^cali, ^lxc, ^docker]
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: keelyard, namespace: metallb-system}
spec: {addresses: [], avoidBuggyIPs: true} # never a .0 or a .255
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: keelyard, namespace: metallb-system}
spec: {ipAddressPools: [keelyard]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  namespace: metallb-system
  labels: {keelyard/role: load-balancer}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: metallb-controller}}
  strategy: {type: Recreate} # it has no leader election, and two could give out one address twice
  template:
    metadata: {labels: {app.kubernetes.io/name: metallb-controller}}
    spec:
      serviceAccountName: controller
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: controller
          image: pin:metallb-controller
          args: [--port=0, --webhook-mode=disabled, --ml-secret-name=memberlist, --deployment=controller]
          env: [{name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          readinessProbe: {httpGet: {port: 17472, path: /readyz}, periodSeconds: 2}
          livenessProbe: {httpGet: {port: 17472, path: /healthz}, failureThreshold: 12, timeoutSeconds: 5}
          resources: {requests: {cpu: 10m, memory: 40Mi}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: speaker
  namespace: metallb-system
  labels: {keelyard/role: load-balancer}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: metallb-speaker}}
  template:
    metadata: {labels: {app.kubernetes.io/name: metallb-speaker}}
    spec:
      serviceAccountName: speaker
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 2
      containers:
        - name: speaker
          image: pin:metallb-speaker
          args:
            - --port=0
            - --ml-bindaddr=$(NODE_IP)
            - --ml-labels=app.kubernetes.io/name=metallb-speaker
            - --ml-secret-key-path=/etc/memberlist
          env:
            - {name: METALLB_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          readinessProbe: {httpGet: {host: 127.0.0.1, port: 17472, path: /readyz}, periodSeconds: 2}
          livenessProbe: {httpGet: {host: 127.0.0.1, port: 17472, path: /healthz}, failureThreshold: 12, timeoutSeconds: 5}
          resources: {requests: {cpu: 10m, memory: 40Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_RAW]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: memberlist, mountPath: /etc/memberlist, readOnly: true}
            - {name: settings, mountPath: /etc/metallb, readOnly: true}
      volumes:
        - {name: memberlist, secret: {secretName: memberlist}}
        - {name: settings, configMap: {name: speaker}}
