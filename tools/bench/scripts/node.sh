# shellcheck shell=bash
# kubeadm's documented steps on one machine, as functions. by-hand.sh sends this, and then the call.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

apt_install() { apt-get -qq install -y --no-install-recommends --allow-change-held-packages "$@"; }

use_repository() { # VERSION
  local address=https://pkgs.k8s.io/core:/stable:/v${1%.*}/deb key=/etc/apt/keyrings/kubernetes.asc
  curl -fsSL "$address/Release.key" -o $key
  echo "deb [signed-by=$key] $address/ /" >/etc/apt/sources.list.d/kubernetes.list
  apt-get -qq update
}

install_held() { # VERSION PACKAGE...
  local packages=("${@:2}")
  apt_install "${packages[@]/%/=$1-*}"
  apt-mark hold "${packages[@]}"
}

prepare() { # VERSION
  printf '%s\n' overlay br_netfilter | tee /etc/modules-load.d/kubernetes.conf | xargs -n 1 modprobe
  printf '%s=1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/etc/sysctl.d/kubernetes.conf
  sysctl -q -p /etc/sysctl.d/kubernetes.conf
  use_repository "$1"
  apt_install containerd cri-tools {kubeadm,kubelet,kubectl}"=$1-*"
  apt-mark hold kubeadm kubelet kubectl
  containerd config default | sed "s/SystemdCgroup = false/SystemdCgroup = true/
    s|sandbox_image = .*|sandbox_image = \"$(kubeadm config images list --kubernetes-version "$1" | grep /pause:)\"|
    s|bin_dir = .*|bin_dir = \"/opt/cni/bin\"|" >/etc/containerd/config.toml
  systemctl restart containerd
  systemctl -q enable kubelet
}

init() { # CONFIG
  echo "$1" >/root/kubeadm.yaml
  kubeadm init --config /root/kubeadm.yaml --upload-certs
}

upgrade_kubeadm() { # VERSION WORDS_FOR_KUBEADM_UPGRADE...
  use_repository "$1"
  install_held "$1" kubeadm
  # As kubeadm's page advises for an upgrade that restarts etcd, so that no request stalls. A worker has none to stop.
  if pkill -TERM -f '^kube-apiserver '; then sleep 20; fi
  kubeadm upgrade "${@:2}"
}

upgrade_kubelet() { # VERSION
  install_held "$1" kubelet kubectl
  systemctl daemon-reload
  systemctl restart kubelet
}
