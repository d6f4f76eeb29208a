# Before a shutdown. The API server tells its balancer that it goes, and etcd hands over if it leads.

stop_node() {
  local name
  export CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET
  systemctl stop kubelet
  for name in kube-apiserver etcd; do crictl ps -q --name "^$name\$" | xargs -r crictl stop --timeout 30 || true; done
}
