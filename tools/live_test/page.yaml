# A page that says the cluster's name, behind a Service and an Ingress.
apiVersion: apps/v1
kind: Deployment
metadata: {name: page}
spec:
  selector: {matchLabels: {app: page}}
  template:
    metadata: {labels: {app: page}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: page
          image: busybox:1.37
          command: [sh, -c, "mkdir -p /www && echo Hello from CLUSTER >/www/index.html && exec httpd -f -p 8080 -h /www"]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: page}
spec:
  selector: {app: page}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: page}
spec:
  ingressClassName: nginx
  rules:
    - host: page.test
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: page, port: {number: 80}}}}]
