# etcd's own way out of NOSPACE (etcd.io/docs: maintenance). It drops only the history of the keys, and tells the new size.
# It can't go through the API, as a full etcd takes no new pod.

export CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET

etcdctl() {
  local pki=/etc/kubernetes/pki/etcd
  crictl exec "$(crictl ps -q --state running --name '^etcd$')" etcdctl --cacert $pki/ca.crt \
    --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key --command-timeout 5m "$@"
}

status() { etcdctl endpoint status -w fields | sed -n "s/^\"$1\" : //p"; }

lock node
if $DISARM; then
  log_phase "disarming etcd's alarm"
  etcdctl alarm disarm
  exit 0
fi
log_phase "compacting etcd"
said=$(etcdctl compact --physical "$(status Revision)" 2>&1) || [[ $said == *"has been compacted"* ]] || fail "$said"
log_phase "defragmenting etcd" "It needs free disk space of its own size."
etcdctl defrag
status DBSize >&3
