# One spare machine that joins the cluster of Pulumi.proxmox.yaml: for failover only, and ready for Longhorn.
config:
  keelyard:kubernetes:
    version: 1.37.3
  keelyard:join: {stack: organization/keelyard/proxmox}
  keelyard:pools:
    failover:
      labels: {node.longhorn.io/create-default-disk: "true"}
      taints: ["failover=only:PreferNoSchedule"]
      kernelModules: [iscsi_tcp, dm_crypt]
      hosts:
        nas: {address: 192.168.1.60, user: ops}
