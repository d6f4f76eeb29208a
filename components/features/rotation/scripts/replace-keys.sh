# Gives a member the keys of one phase, with new certificates from the CA that signs in it, and restarts what reads them.
# The program has seen that etcd can spare this node.

PKI=/etc/kubernetes/pki KUBELET_PKI=/var/lib/kubelet/pki

while_stopped() { :; }

edit_kubeconfig() { # FILE [KUBELET'S CREDENTIAL]
  local draft=$1.keelyard~ names
  cp -p "$1" "$draft"
  read -r -a names <<<"$(kubectl --kubeconfig "$draft" config view --minify -o 'jsonpath={.clusters[0].name} {.users[0].name}')"
  kubectl --kubeconfig "$draft" config set-cluster "${names[0]}" --certificate-authority $PKI/ca.crt --embed-certs
  [ -z "${2:-}" ] || kubectl --kubeconfig "$draft" config set-credentials "${names[1]}" --client-certificate "$2" --client-key "$2"
  sync "$draft"
  mv "$draft" "$1"
}

# The kubelet keeps each certificate that it renews in a file of its own, and follows a link to the current one.
give_kubelet() { # client OR server, PEM
  local file
  file=$KUBELET_PKI/kubelet-$1-$(date +%Y-%m-%d-%H-%M-%S).pem
  put "$file" "$2" 600
  ln -sf "$file" "$KUBELET_PKI/next.keelyard~"
  mv -T "$KUBELET_PKI/next.keelyard~" "$KUBELET_PKI/kubelet-$1-current.pem"
}

renew_kubelet() {
  give_kubelet client "$KUBELET_CLIENT"
  [ ! -e $KUBELET_PKI/kubelet-server-current.pem ] || give_kubelet server "$KUBELET_SERVER"
  edit_kubeconfig /etc/kubernetes/kubelet.conf $KUBELET_PKI/kubelet-client-current.pem
}

# kubeadm signs with the first CA in each file, and writes only that one into the kubeconfigs.
renew_control_plane() {
  local file
  kubeadm certs renew all --config "$CONFIG/kubeadm.yaml"
  [ -z "$CROSS_SIGNED" ] || printf %s "$CROSS_SIGNED" >>$PKI/apiserver.crt
  for file in /etc/kubernetes/{admin,super-admin,controller-manager,scheduler}.conf; do
    [ ! -e "$file" ] || edit_kubeconfig "$file"
  done
  sync -f $PKI
}

# etcd never rereads its CAs (etcd-io/etcd#11555).
restart_control_plane() {
  mkdir "$STAGED"
  cp "$MANIFESTS"/{etcd,kube-apiserver,kube-controller-manager,kube-scheduler}.yaml "$STAGED"
  sed -i -E "s,(--cluster-signing-cert-file=$PKI/)(signing-)?ca.crt,\1$SIGNING_CERTIFICATE," "$STAGED/kube-controller-manager.yaml"
  swap_manifests etcd kube-apiserver kube-controller-manager kube-scheduler
}

restart_api_server() {
  log_phase "restarting the API server" "See crictl ps -a on it. No later node was touched."
  stop_containers kube-apiserver
  retry 240 component_healthy kube-apiserver
}

kubelet_logs_in() { KUBECONFIG=/etc/kubernetes/kubelet.conf kube_once get node "$NODE" -o name; }

lock node
# shellcheck disable=SC2034 # the kubelet starts again as it was
KUBELET_SETTINGS=$(<"$STATE/applied/kubelet")
[ "$RESTARTS" = api ] || check_restart
log_phase "writing its new keys"
put "$STATE/rotating" "$RESTARTS"
put_files "${SECRET_FILES[@]}"
if [ "$RESTARTS" = api ]; then
  restart_api_server
else
  put $PKI/ca.crt "$AUTHORITIES"
  renew_kubelet
  if $CONTROL_PLANE; then
    renew_control_plane
    restart_control_plane
  else
    restart_kubelet
  fi
  log_phase "logging in with the kubelet's new certificate" "See journalctl -u kubelet. No later node was touched."
  [ -z "$KUBELET_SAID" ] || fail "The kubelet did not start with its new keys. It said:"$'\n'"$KUBELET_SAID"
  retry 120 kubelet_logs_in
fi
rm "$STATE/rotating"
