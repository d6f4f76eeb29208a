# Resets a host that leaves, so that it can join any cluster. Its packages stay installed, but no longer held.

stop_kubernetes() {
  has kubeadm || return 0
  log_phase "resetting the host"
  kubeadm reset --force --cri-socket "$CRI_SOCKET" --skip-phases preflight,remove-etcd-member
  rm -rf /var/lib/etcd/member /etc/kubernetes/{keelyard,tmp} /etc/cni/net.d/10-flannel.conflist /run/flannel /var/lib/cni/networks/cbr0
  ip link delete cni0 || true
  ip link delete flannel.1 || true
  local family
  for family in iptables ip6tables; do
    ! has "$family-save" || { "$family-save" | grep -vE 'KUBE-|FLANNEL-|CNI-' || true; } | "$family-restore"
  done
}

undo_settings() {
  $PREPARED && return
  apt-mark showhold "${UNCACHED[@]}" | { grep -xE 'kube(adm|let|ctl)|cri-tools|kubernetes-cni|containerd(\.io)?|runc|cri-o' || true; } |
    xargs -r apt-mark unhold "${UNCACHED[@]}"
  systemctl disable --now kubelet || true
  rm -f /etc/apt/sources.list.d/keelyard-*.list /etc/apt/keyrings/keelyard-*.asc /etc/apt/apt.conf.d/52keelyard \
    /etc/sysctl.d/99-keelyard.conf /etc/modules-load.d/keelyard.conf /etc/ssh/sshd_config.d/00-keelyard-*.conf
  local marker
  for marker in /etc/containerd/certs.d/*/.keelyard; do rm -f "$marker" "${marker%/*}/hosts.toml"; done
  rm -f /etc/containers/certs.d/*/keelyard.crt
  systemctl try-reload-or-restart ssh
  local own=/etc/containerd/config.toml
  [ ! -e "$STATE$own" ] || { mv "$STATE$own" "$own" && systemctl try-restart containerd; } || true
}

remove_filter() {
  remove_unit keelyard-rules.service
  [ ! -e "$STATE/bin/keep-peers" ] || "$STATE/bin/keep-peers" down
  [ ! -e "$STATE/rules.nft" ] || nft delete table inet keelyard || true
  rm -rf "$STATE"/{bin/keep-peers,peers,peers.conf,linked,followed-notes,rules.nft} "$COPIES$STATE"/{bin/keep-peers,peers.conf,rules.nft}
}

lock node
if ! file_equals "$STATE/owner" "$OWNER"; then
  [ ! -e "$STATE/owner" ] || echo "$NODE: the host now belongs to another node, so it was left alone." >&4
  exit 0
fi
if [ -e "$STATE/adopting" ]; then
  remove_filter
  rm "$STATE/owner" "$STATE/adopting"
  rm -f "$STATE/member"
  echo "$NODE: its adoption had not finished, so it was let go as it is, and not reset." >&4
  exit 0
fi
for unit in "$UNITS"/keelyard-*; do remove_unit "${unit##*/}"; done
stop_kubernetes
for keeper in "$STATE"/bin/keep-{link,endpoint}; do [ ! -e "$keeper" ] || "$keeper" down; done
remove_filter
undo_settings
authorize_admins
rm -rf "$STATE"
