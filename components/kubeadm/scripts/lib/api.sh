# Talking to the cluster. Control planes get the stack's credential for the length of a step; workers use the kubelet's.

CONFIG=/etc/kubernetes/keelyard
export KUBECONFIG=/etc/kubernetes/kubelet.conf KUBECACHEDIR=$STATE/kubectl-cache
if [ -n "${OPERATOR:-}" ]; then
  KUBECONFIG=$WORK/operator.conf
  printf %s "$OPERATOR" >"$KUBECONFIG"
fi

kube_once() { timeout 15 kubectl "$@"; }
kube() { retry 90 kube_once "$@"; }
node_field() { kube get node "$1" --ignore-not-found -o "jsonpath=$2"; } # NODE TEMPLATE

READY='{.status.conditions[?(@.type=="Ready")].status}'

# True if anything with this cluster's CA serves the endpoint.
api_answers() { kube_once --request-timeout=3s get --raw /readyz >/dev/null; }

is_ready() { # NODE [KUBELET VERSION]
  [[ $(node_field "$1" "$READY {.status.nodeInfo.kubeletVersion}") == "True v"${2:-*} ]]
}

kubelet_healthy() { curl -fs --max-time 2 -o /dev/null http://127.0.0.1:10248/healthz; }

is_member() { file_equals "$STATE/member" "$CLUSTER_ID"; }
