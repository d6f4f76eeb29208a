# Stops the API server of a control plane that is leaving. It is no longer in the stack file, so there is no login to it.

api_stopped() { ! timeout 2 bash -c ": </dev/tcp/$1/6443" 2>/dev/null; } # ADDRESS

# The kubelet makes the file that the pod mounts, and the node's keelyard-retire.path sees it.
stop_api_server() { # NODE ADDRESS
  log_phase "stopping the API server of $1"
  ! api_stopped "$2" || return 0
  put "$WORK/retire.json" '{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "retire-'"$1"'"}, "spec": {
    "nodeName": "'"$1"'", "hostNetwork": true, "automountServiceAccountToken": false, "tolerations": [{"operator": "Exists"}],
    "containers": [{"name": "retire", "image": "'"$(kubeadm config images list --kubernetes-version "$(kubeadm version -o short)" | grep /pause:)"'",
      "volumeMounts": [{"name": "signal", "mountPath": "/signal"}]}],
    "volumes": [{"name": "signal", "hostPath": {"path": "'"$STATE"'/retire", "type": "FileOrCreate"}}]}}'
  kube_once apply -n kube-system -f "$WORK/retire.json" && retry 40 api_stopped "$2" || echo "It has not stopped. Going on."
  kube delete pod -n kube-system "retire-$1" --ignore-not-found --force
}
