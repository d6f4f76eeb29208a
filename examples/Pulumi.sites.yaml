# A public front at Hetzner, large workers at home, and a host elsewhere for when home is down.
# Set the hosts' key with `pulumi config set --secret --path ssh.privateKey < KEY_FILE`.
config:
  keelyard:kubernetes:
    version: 1.37.3
  keelyard:hetzner:
    adminCidrs: [203.0.113.7/32]
    domain: example.org
  keelyard:proxmox:
    endpoint: https://pve.lan:8006
    node: pve1
    template: 9000
    network: {gateway: 192.168.1.1}
  keelyard:pools:
    control: {role: control-plane, count: 1} # it serves ingress, as no worker is at Hetzner
    home: {site: proxmox, count: 2, cores: 8, memory: 32GiB, firstAddress: 192.168.1.21/24}
    failover:
      site: office
      taints: ["failover=true:NoSchedule"]
      hosts:
        nuc: {address: 192.168.50.10, user: ops}
