# shellcheck shell=bash
# Brings a member in line with the stack file. It compares first, so it is harmless on a node that is already right.

kubelet_healthy() { curl -fs --max-time 2 -o /dev/null http://127.0.0.1:10248/healthz; }

upgrade_control_plane() {
  require_healthy_etcd "$NODE"
  local cluster
  cluster=$(kube get configmap -n kube-system kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}' |
    sed -n 's/^kubernetesVersion: v//p')
  local command=(node)
  put_files "${FILES[@]}"
  if [ "$cluster" != "$VERSION" ] && $OWNS_CLUSTER; then
    doing "taking a snapshot before the upgrade" "Mend the backup first: run $STATE/bin/backup on the node."
    "$STATE/bin/backup" before-upgrade
    # kubeadm reads the flags from the cluster, and the new version may need the edited ones.
    KUBEADM_CONFIG=${KUBEADM_CONFIG/\"kubernetesVersion\": \"v$VERSION/\"kubernetesVersion\": \"v$cluster} upload_settings
    command=(apply "v$VERSION" --yes)
  fi
  move_leader_from "$ADDRESS"
  doing "running kubeadm upgrade ${command[0]}" "See journalctl -u kubelet and crictl ps -a. No later node was touched."
  kubeadm upgrade "${command[@]}" --ignore-preflight-errors "$IGNORED_CHECKS"
  rm -rf /etc/kubernetes/tmp/kubeadm-backup-etcd-* # a plain copy of all data
}

upgrade() {
  local begun
  begun=$(kubeadm version -o short)
  [ "$(printf '%s\n' "${begun#v}" "$VERSION" | sort -V | tail -n 1)" = "$VERSION" ] ||
    fail "Its upgrade to ${begun#v} has begun, and kubeadm can't go back. Set kubernetes.version to ${begun#v}."
  add_kubernetes_repository
  add_runtime_repository
  install_packages "kubeadm=$VERSION-*"
  hold kubeadm
  write_kubelet_settings
  if $CONTROL_PLANE; then
    upgrade_control_plane
  else
    doing "running kubeadm upgrade node"
    retry 60 kubeadm upgrade node --ignore-preflight-errors "$IGNORED_CHECKS"
  fi
  drain_self
  install_packages "${RUNTIME_PACKAGES[@]}" "${KUBERNETES_PACKAGES[@]}"
  hold "${RUNTIME_PACKAGES[@]}" "${KUBERNETES_PACKAGES[@]}"
  configure_runtime
  doing "waiting for the new kubelet" "See journalctl -u kubelet. No later node was touched."
  systemctl daemon-reload
  systemctl restart kubelet
  retry 180 is_ready "$NODE" "$VERSION"
  if $CONTROL_PLANE; then
    retry 240 has_held_steady
    require_healthy_etcd
  fi
  return_to_service
  put "$STATE/version" "$VERSION"
}

reconfigure_kubelet() {
  doing "restarting the kubelet with its new settings"
  local working said
  working=$(<"$STATE/applied/kubelet")
  write_kubelet_settings
  systemctl restart kubelet
  if ! retry 30 kubelet_healthy; then
    said=$(journalctl -u kubelet -n 200 -o cat | grep -E '^E[0-9]|rror' | tail -n 2 | cut -c -400 || true)
    KUBELET_SETTINGS=$working write_kubelet_settings
    systemctl restart kubelet
    fail "The kubelet did not start with the new settings, so it has its old ones again. Correct the stack file." \
      "It said:"$'\n'"$said"
  fi
  retry 120 is_ready "$NODE"
  put "$STATE/applied/kubelet" "$KUBELET_SETTINGS"
}

take_turn node
is_member || exit 0
if ! $PREPARED; then
  configure_kernel
  if holds "$STATE/version" "$VERSION"; then configure_runtime; else upgrade; fi
fi
holds "$STATE/applied/kubelet" "$KUBELET_SETTINGS" || reconfigure_kubelet
if $CONTROL_PLANE; then reconfigure_control_plane; fi
