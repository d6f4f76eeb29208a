name: keelyard
description: kubeadm clusters on Hetzner Cloud, Proxmox VE and existing hosts
requiredPulumiVersion: ">=3.260.0"
runtime:
  name: python
  options:
    toolchain: uv
    virtualenv: .venv
template:
  description: A kubeadm cluster on Hetzner Cloud. For Proxmox or your own hosts, start from examples/ afterwards.
  # `pulumi new` saves each answer as one text, which a later `pulumi config set --path` would drop. So it asks for no
  # block of settings.
  quickstart: |
    Describe the cluster with these commands. In place of 203.0.113.7, give your own public address.

    pulumi config set --path keelyard:kubernetes.version 1.37.3
    pulumi config set --path 'keelyard:hetzner.adminCidrs[0]' 203.0.113.7
    pulumi config rm --path keelyard:hetzner.domain
    pulumi config set --path keelyard:pools.control.role control-plane
    pulumi config set --path keelyard:pools.control.count 1
    pulumi config set --path keelyard:pools.general.count 2

    Then run `pulumi preview`. Every setting is in docs/config.md.
  config:
    # A stack named dev starts as a copy of Pulumi.dev.yaml, which names a controller. This takes that out.
    keelyard:ingress:
      description: Press Enter for the default ingress controller. You can change it later
      default: "{}"
    hcloud:token:
      description: A read and write token of your Hetzner project, or nothing to use HCLOUD_TOKEN
      secret: true
