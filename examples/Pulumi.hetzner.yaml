# A highly available cluster on Hetzner Cloud, with volumes and a pool of ARM nodes for batch work.
config:
  keelyard:kubernetes:
    version: 1.37.3
    packages: {containerd: docker} # Debian's own containerd is too old for this version
    networkPolicy: true # or NetworkPolicies are ignored
  keelyard:hetzner:
    location: fsn1
    adminCidrs: [203.0.113.7/32]
    domain: apps.example.com # a subdomain of a zone works too
  keelyard:ingress: {controller: traefik}
  keelyard:addons: {csi: true}
  keelyard:pools:
    control: {role: control-plane, count: 3}
    general: {count: 2, serverType: cpx32}
    batch:
      nodes: [1, 3]
      serverType: cax21
      ingress: false
      labels: {tier: batch}
      taints: ["dedicated=batch:NoSchedule"]
      sysctls: {vm.max_map_count: "262144"}
