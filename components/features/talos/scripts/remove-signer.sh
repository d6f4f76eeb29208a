# On a control plane, once a stack has no more Talos nodes: takes the signer away, unless another stack has some.

log_phase "looking for other Talos nodes"
retry 5 api_answers || exit 0 # `pulumi destroy` must work on a dead cluster
entries=$(kube get configmaps -n kube-system -l keelyard/talos-of -o name)
[ -z "$entries" ] || exit 0
lock upkeep
log_phase "removing the signer for Talos nodes"
remove_unit keelyard-talos-signer.service
for file in bin/talos-signer talos-signer.conf talos-signer-login.conf; do remove "$STATE/$file"; done
kube delete clusterroles,clusterrolebindings,roles,rolebindings --all-namespaces -l keelyard/talos=shared --ignore-not-found
