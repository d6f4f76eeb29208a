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
  quickstart: Run `pulumi preview`. Every setting is in docs/config.md.
  config:
    keelyard:kubernetes:
      description: The Kubernetes version, with Docker's containerd, as Debian's own is too old for it, and NetworkPolicies enforced
      default: "{version: 1.37.3, packages: {containerd: docker}, networkPolicy: true}"
    keelyard:hetzner:
      description: The location, and your own public address, which alone may reach SSH and the API
      default: "{location: fsn1, adminCidrs: [203.0.113.7]}"
    keelyard:pools:
      description: The nodes. Three control planes survive the loss of one
      default: "{control: {role: control-plane, count: 1}, general: {count: 2}}"
    hcloud:token:
      description: A read and write token of your Hetzner project, or nothing to use HCLOUD_TOKEN
      secret: true
