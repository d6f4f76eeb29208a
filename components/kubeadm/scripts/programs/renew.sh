# Installed on each control plane, and run daily. Renews kubeadm's certificates when fewer than DAYS are left.

[ -e /var/lib/keelyard/member ] || exit 0
export CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET
settings=/etc/kubernetes/keelyard/kubeadm.yaml
restarts=/var/lib/keelyard/restart-after-renewal
days=${1:-$DAYS}

# Only the node that ran init has a super-admin.conf.
expiry=$(kubeadm certs check-expiration --config $settings -o 'jsonpath={.certificates[?(@.missing==false)].expirationDate}' |
  tr ' ' '\n' | sort | sed -n 1p)
seconds_left=$(($(date -d "$expiry" +%s) - $(date +%s)))
((seconds_left < days * 86400)) || [ -e $restarts ] || exit 0

# A Lease lets one control plane at a time go ahead. Expired certificates can't ask, and have nothing to lose.
lease() { timeout 20 kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system "$@"; }
if ((seconds_left > 7 * 86400)); then
  taken=$(lease get lease keelyard-renewal --ignore-not-found -o 'jsonpath={.metadata.creationTimestamp}')
  [ -z "$taken" ] || (($(date +%s) - $(date -d "$taken" +%s) < 3600)) || lease delete lease keelyard-renewal
  echo '{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "keelyard-renewal"}}' |
    lease create -f - || { echo "Another control plane is renewing. This one's turn comes later." && exit 0; }
fi

exec 9>/run/keelyard-node.lock
flock 9
touch $restarts
kubeadm certs renew all --config $settings
# etcd reads its certificates at each handshake. The others need a restart, which the kubelet gives a stopped container.
for component in kube-apiserver kube-controller-manager kube-scheduler; do
  crictl ps -q --name "^$component\$" | xargs -r crictl stop --timeout 30
  curl -fsk -o /dev/null --max-time 2 --retry 120 --retry-delay 1 --retry-all-errors https://127.0.0.1:6443/readyz
done
rm $restarts
lease delete lease keelyard-renewal --ignore-not-found || true
