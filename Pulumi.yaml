name: keelyard
description: kubeadm clusters on Hetzner Cloud, Proxmox VE and existing hosts
requiredPulumiVersion: ">=3.260.0"
runtime:
  name: python
  options:
    toolchain: uv
    virtualenv: .venv
