# What `bin/sandbox up` builds: the project's Pulumi.dev.yaml, on a Kubernetes that the sandbox need not compile.
# That minor is past its end of life, so don't take this file to a real cloud.
config:
  keelyard:kubernetes:
    version: 1.34.3
    networkPolicy: false # kube-router would need a build
  keelyard:hetzner:
    location: fsn1
    adminCidrs: [203.0.113.7/32]
    domain: example.com
  keelyard:ingress: {controller: nginx}
  keelyard:pools:
    control: {role: control-plane, count: 1}
    general: {count: 2, serverType: cpx22}
