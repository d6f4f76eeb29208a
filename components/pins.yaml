# Everything of other people's that Keelyard names exactly. `bin/pins` says which of these are stale.

# A manifest asks for one with `image: pin:NAME`. Editing one rolls that add-on at the next `up`.
# Docker Hub limits pulls, so an image comes from there only if its makers publish that tag nowhere else.
images:
  busybox: docker.io/library/busybox:1.37
  csi-attacher: registry.k8s.io/sig-storage/csi-attacher:v4.11.0
  csi-node-driver-registrar: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.16.0
  csi-provisioner: registry.k8s.io/sig-storage/csi-provisioner:v6.2.0
  csi-resizer: registry.k8s.io/sig-storage/csi-resizer:v2.1.0
  flannel: ghcr.io/flannel-io/flannel:v0.28.10
  flannel-cni-plugin: ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3
  haproxy: docker.io/library/haproxy:3.2
  hcloud-cloud-controller-manager: docker.io/hetznercloud/hcloud-cloud-controller-manager:v1.35.0
  hcloud-csi-driver: docker.io/hetznercloud/hcloud-csi-driver:v2.22.1
  ingress-nginx: registry.k8s.io/ingress-nginx/controller:v1.15.1
  kube-router: docker.io/cloudnativelabs/kube-router:v2.11.1
  local-path-provisioner: docker.io/rancher/local-path-provisioner:v0.0.37
  metallb-controller: quay.io/metallb/controller:v0.16.2
  metallb-speaker: quay.io/metallb/speaker:v0.16.2
  metrics-server: registry.k8s.io/metrics-server/metrics-server:v0.8.1
  restic: ghcr.io/restic/restic:0.18.1
  traefik: ghcr.io/traefik/traefik:v3.7.17 # Traefik's own daily copy of Docker Hub's

# Downloaded when an add-on needs them, from their project on GitHub. Each file has its SHA-256.
crds:
  gateway-api:
    project: kubernetes-sigs/gateway-api
    tag: v1.6.3
    folder: config/crd/standard
    files:
      gateway.networking.k8s.io_backendtlspolicies.yaml: d9824b82db284bdea67d2eb0297952be51e0e7a394f02daef0d6f3fefa5d01c0
      gateway.networking.k8s.io_gatewayclasses.yaml: d32070cb6930273a07c5ca183135712b1918cc140c6d9b6cef441cdf0e562345
      gateway.networking.k8s.io_gateways.yaml: 905c89d8fefaab9088bf9d0a8d47ebd7ec4e653a914d4bfaa575a7716f07a828
      gateway.networking.k8s.io_grpcroutes.yaml: a96b307008290c194ad346f9bb9346dd560c12e4d4e7dfbdbe7d2fb5e812d62e
      gateway.networking.k8s.io_httproutes.yaml: a89d17ff5ed060fa0eac015524f9252bb291f616412c13ac8cb952ed9c25c5ad
      gateway.networking.k8s.io_listenersets.yaml: b81f1771dcd96dfb3bb500e07dafef79a2aa58c4a9b4b366d54ca29e8ecccb5e
      gateway.networking.k8s.io_referencegrants.yaml: ff8db85aaacc91fb4096975afb5782540572bf2f04842a258094cd7f50c7f38a
      gateway.networking.k8s.io_tcproutes.yaml: 5d2891484c870865e9ae61402b412a8b81eea381fbb71fdc56406e533c9643f1
      gateway.networking.k8s.io_tlsroutes.yaml: b9277b755ee0f33dd245d3497ba842922ff2e2efe5070b0911e58d072d55ed9c
      gateway.networking.k8s.io_udproutes.yaml: a552a9aa3726367c392000a45d13e6ba07985117a5e6826364640bedfeb5e922
  metallb:
    project: metallb/metallb
    tag: v0.16.2 # as its images
    folder: config/crd/bases
    files:
      metallb.io_bfdprofiles.yaml: 4fca9265f73c250b5600de0f70da9caf7234ff056d672f04e427e8cb5a0bd5c5
      metallb.io_bgpadvertisements.yaml: b926c24e804cc4661303e8fcdf8b201d548eb2d5cfcaaa6e03b3886ad2ffc623
      metallb.io_bgppeers.yaml: 69bac04cb3aa631d33ae19dd688f213884297100f22ae3887d067a824d803d65
      metallb.io_communities.yaml: 7ef6d1b609821534b5abafba70c89d24f76d786118a0016d3ffbde44c077ddfa
      metallb.io_configurationstates.yaml: d168dc1bb8f133ed44e10ceaa1425a47dd9de9da6e8ffe961005331cf5f1f0a8
      metallb.io_ipaddresspools.yaml: 173b10b9e72b94fdb1cf52e927186d5831cdb26e099dd3b6290d9a99a8972be8
      metallb.io_l2advertisements.yaml: d88161943eb8b5e8670ea2c1a8b5e55667b995f198741a4e485da753a1ef1765
      metallb.io_servicebgpstatuses.yaml: cd7845350112caeb995b9761d0ba9a44c29859db6c191b4a325e5eaa68a1e000
      metallb.io_servicel2statuses.yaml: 26c1a39882c585e628b71c78152cb361a6379a9db2f87edafb0e605284e386a9

# For each minor of Kubernetes, its autoscaler. A later minor gets the last.
autoscalers:
  "1.33": registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.6
  "1.34": registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5
  "1.35": registry.k8s.io/autoscaling/cluster-autoscaler:v1.35.2
  "1.36": registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1

# For each minor of etcd, the oldest etcd that may be upgraded to it. A floor is never stale.
etcd_floors:
  "3.6": registry.k8s.io/etcd:3.5.26-0
  "3.7": registry.k8s.io/etcd:3.6.11-0

# The defaults of `kubernetes.packages`. `url` is where `bin/pins` looks; a node asks its own repository.
keys:
  kubernetes:
    fingerprint: DE15B14486CD377B9E876E1A234654DA9A296436
    url: https://pkgs.k8s.io/core:/stable:/v1.37/deb/Release.key
  docker:
    fingerprint: 9DC858229FC7DD38854AE2D88D81803C0EBFCD88
    url: https://download.docker.com/linux/debian/gpg
  cri-o:
    fingerprint: 85B67D5C50100B1AC8CEFE49CBA9C85640A2B579
    url: https://download.opensuse.org/repositories/isv:/cri-o:/stable:/v1.36/deb/Release.key

# Stack files and workflows can't read this file, so they repeat their pins, and a test keeps them in step.
releases:
  kubernetes: # of Pulumi.yaml, Pulumi.dev.yaml and examples/
    repository: https://github.com/kubernetes/kubernetes
    tag: v1.37.3
    patches_only: true
  pulumi: # which the workflows install
    repository: https://github.com/pulumi/pulumi
    tag: v3.277.0
  actions/checkout:
    repository: https://github.com/actions/checkout
    tag: v4.2.2
    commit: 11bd71901bbe5b1630ceea73d27597364c9af683

# Of Kubernetes' minors, from https://kubernetes.io/releases/
end_of_life:
  "1.33": 2026-06-28
  "1.34": 2026-10-27
  "1.35": 2027-02-28
  "1.36": 2027-06-28
  "1.37": 2027-10-28
  "1.38": 2028-02-28

# What the error suggests for a version that names only its minor. No cluster gets one of these by itself.
newest_patches:
  "1.33": 1.33.13
  "1.34": 1.34.13
  "1.35": 1.35.12
  "1.36": 1.36.8
  "1.37": 1.37.4
  "1.38": 1.38.0
