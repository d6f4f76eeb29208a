# Installs CoreDNS or kube-proxy again, as kubeadm first did. kube-proxy keeps its settings, if they are still there.

log_phase "installing $ADDON"
proxy=$(kube get configmap -n kube-system kube-proxy --ignore-not-found -o 'jsonpath={.data.config\.conf}')
put "$WORK/addons.yaml" "$(<"$CONFIG/kubeadm.yaml")${proxy:+$'\n---\n'$proxy}"
kubeadm init phase addon "$ADDON" --config "$WORK/addons.yaml" --kubeconfig "$KUBECONFIG"
