# What Traefik needs to serve Gateway API, and one Gateway that any namespace may attach routes to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: keelyard-gateway-api}
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [backendtlspolicies, gatewayclasses, gateways, grpcroutes, httproutes, referencegrants, tlsroutes]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      - backendtlspolicies/status
      - gatewayclasses/status
      - gateways/status
      - grpcroutes/status
      - httproutes/status
      - tlsroutes/status
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: keelyard-gateway-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelyard-gateway-api}
subjects: [{kind: ServiceAccount, name: ingress-nginx, namespace: ingress-nginx}]
---
# Kubernetes' roles edit and admin cover Ingresses, and with this they cover routes too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelyard-routes-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [grpcroutes, httproutes, tlsroutes]
    verbs: [create, delete, deletecollection, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelyard-routes-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways, grpcroutes, httproutes, tlsroutes], verbs: [get, list, watch]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: keelyard, namespace: ingress-nginx}
spec:
  gatewayClassName: traefik
  listeners:
    - {name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}
