# A cluster on Proxmox VE. Set the token with `pulumi config set --secret --path proxmox.apiToken`.
config:
  keelyard:kubernetes:
    version: 1.37.3
  keelyard:proxmox:
    endpoint: https://pve.lan:8006
    node: pve1
    template: 9000 # docs/proxmox.md shows how to make one
    network: {bridge: vmbr0, gateway: 192.168.1.1}
  keelyard:apiEndpoint: {virtualIp: 192.168.1.10}
  keelyard:ingress: {virtualIp: 192.168.1.9}
  keelyard:allowJoin: true # for Pulumi.spare.yaml
  keelyard:pools:
    control: {role: control-plane, count: 3, firstAddress: 192.168.1.11/24, firstVmId: 211}
    general: {count: 2, cores: 4, memory: 8GiB, disk: 40GiB} # no firstAddress, so DHCP
