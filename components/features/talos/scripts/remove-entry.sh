# On a control plane, once a Talos node has left: deletes its entry, so that no signer answers it again.

log_phase "deleting the entry of $LEAVING"
if ! retry 15 api_answers; then # `pulumi destroy` must work on a dead cluster
  echo "The API doesn't answer. If the cluster lives on, run: kubectl delete configmap -n kube-system keelyard-talos-$LEAVING" >&4
  exit 0
fi
kube delete configmaps,rolebindings --all-namespaces -l "keelyard/talos-of=$STACK" --field-selector "metadata.name=keelyard-talos-$LEAVING"
