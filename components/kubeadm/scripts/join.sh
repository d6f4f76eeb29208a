# Joins the cluster. The program has decided whether it must, and has taken an earlier try out of etcd.

# A control plane's kubelet talks to its own API server. By the time that is up, it waits up to 30 s between tries.
wake_kubelet() {
  LONGEST_PAUSE=3 retry 240 curl -fsk --max-time 2 -o /dev/null "https://$ADDRESS:6443/readyz" &&
    systemctl try-restart kubelet
}

is_registered() { [ -n "$(node_field "$NODE" '{.metadata.name}')" ]; }

stop_waking() { [ -z "$WAKER" ] || kill "$WAKER" 2>/dev/null || true; }

lock node
put "$WORK/discovery.conf" "$DISCOVERY" 600
$CONTROL_PLANE || KUBECONFIG=$WORK/discovery.conf
if ! $MUST_JOIN; then
  [ ! -d "$STATE/retired" ] || { mv "$STATE"/retired/* /etc/kubernetes/manifests && rmdir "$STATE/retired"; }
  exit 0
fi

if $CONTROL_PLANE && $MUST_UPLOAD; then upload_settings; fi
put "$STATE/joining" "$CLUSTER_ID"
start_afresh
log_phase "running kubeadm join" "See journalctl -u kubelet, and check that the node reaches $ENDPOINT."
put "$WORK/join.yaml" "${JOIN_CONFIG//@DISCOVERY@/$WORK/discovery.conf}"
# A worker can't delete the Node that a cut-short try left Ready, and kubeadm would refuse the name.
not_ready() { ! is_ready "$NODE"; }
retry 90 not_ready
WAKER='' ON_FAILURE=(stop_waking)
if $CONTROL_PLANE; then
  wake_kubelet 3>&- 4>&- 9>&- &
  WAKER=$!
fi
run_kubeadm join --config "$WORK/join.yaml"
# kubeadm may end a moment before the API is ready. The kubelet would then hear of its pods only after its pause.
[ -z "$WAKER" ] || timeout 20 tail --pid "$WAKER" -s 0.1 -f /dev/null || true
stop_waking
rm -f /etc/kubernetes/bootstrap-kubelet.conf
record_membership
# kubeadm may end before the kubelet has registered, and the provider can't update the patch of a Node that is missing.
log_phase "waiting for its Node" "See journalctl -u kubelet."
LONGEST_PAUSE=3 retry 120 is_registered
