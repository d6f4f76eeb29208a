# A cluster on Hetzner Cloud that survives the loss of any server, with volumes and ARM nodes for batch work.
# Set the gateways' token with `pulumi config set --secret --path hetzner.failoverToken`.
config:
  keelyard:kubernetes:
    version: 1.37.3
  keelyard:hetzner:
    location: fsn1
    gateways: 2
    adminCidrs: [203.0.113.7/32]
    domain: apps.example.com # a subdomain of a zone works too
  keelyard:addons: {csi: true}
  keelyard:maintenance: {rebootWindow: "Sun 03:00-05:00 UTC"}
  keelyard:pools:
    control: {role: control-plane, count: 3, locations: [fsn1, nbg1, hel1]}
    general: {count: 2, serverType: cpx32, locations: [fsn1, nbg1]}
    batch:
      nodes: [1, 3]
      serverType: cax21
      ingress: false
      labels: {tier: batch}
      taints: ["dedicated=batch:NoSchedule"]
      sysctls: {vm.max_map_count: "262144"}
