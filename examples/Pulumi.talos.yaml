# A spare PC that waits in Talos' maintenance mode joins the cluster of Pulumi.proxmox.yaml: for failover only, and
# ready for Longhorn. Installing erases its disk. See docs/talos.md.
config:
  keelyard:kubernetes:
    version: 1.37.3
  keelyard:join: {stack: organization/keelyard/proxmox}
  keelyard:pools:
    failover:
      talos:
        version: 1.14.0
        installDisk: /dev/nvme0n1
        # For Longhorn, add an installerImage with iscsi-tools and util-linux-tools, from https://factory.talos.dev.
        interface: eth0
        gateway: 192.168.1.1
        nameservers: [192.168.1.1]
      labels: {node.longhorn.io/create-default-disk: "true"}
      taints: ["failover=only:PreferNoSchedule"]
      kernelModules: [iscsi_tcp, dm_crypt]
      sysctls: {vm.max_map_count: 262144}
      hosts:
        pc: {address: 192.168.1.160, staticAddress: 192.168.1.61/24}
