# A page that says which pod served it, and what the ingress controller passed on.
apiVersion: v1
kind: ConfigMap
metadata: {name: hello}
data:
  index.cgi: |
    #!/bin/sh
    printf 'Content-Type: text/plain\r\n\r\n'
    echo "Hello from $(hostname) to ${HTTP_X_FORWARDED_FOR%%,*} over $HTTP_X_FORWARDED_PROTO"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hello}
spec:
  replicas: 2
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec:
      terminationGracePeriodSeconds: 4
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: hello}}}
      containers:
        - name: hello
          image: busybox:1.37
          command: [httpd, -f, -p, "8080", -h, /www]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          lifecycle: {preStop: {sleep: {seconds: 3}}}
          volumeMounts: [{name: page, mountPath: /www/cgi-bin}]
      volumes: [{name: page, configMap: {name: hello, defaultMode: 493}}]
---
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  selector: {app: hello}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: hello}
spec:
  ingressClassName: nginx
  rules:
    - host: hello.DOMAIN
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: hello, port: {number: 80}}}}]
