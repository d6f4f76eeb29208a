# Brings CoreDNS and kube-proxy to the version of the control planes.

upgrade_core_addons() {
  log_phase "upgrading CoreDNS and kube-proxy"
  # Without its present settings, kubeadm would give it the defaults.
  local proxy
  proxy=$(kube get configmap -n kube-system kube-proxy -o 'jsonpath={.data.config\.conf}')
  put "$WORK/addons.yaml" "$KUBEADM_CONFIG"$'\n---\n'"$proxy"
  retry 60 kubeadm init phase addon all --config "$WORK/addons.yaml" --kubeconfig "$KUBECONFIG"
}
