# yaml-language-server: $schema=docs/stack.schema.json
# A small cluster on Hetzner Cloud. Every setting is in docs/config.md.
# The token doesn't go here in plain text: run `pulumi config set --secret hcloud:token`, or set HCLOUD_TOKEN.
config:
  keelyard:kubernetes:
    version: 1.37.3 # editing this upgrades the cluster, one minor at a time
  keelyard:hetzner:
    location: fsn1
    adminCidrs: [203.0.113.7/32] # your own public address: only it may reach SSH and the API
    domain: example.com # in a zone at Hetzner DNS; remove it to do without HTTPS and records
  keelyard:ingress: {controller: nginx} # retired upstream; without this line you get Traefik
  keelyard:pools:
    control: {role: control-plane, count: 1} # 3 survive the loss of one
    general: {count: 2, serverType: cpx22}
