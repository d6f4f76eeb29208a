# Names the Secrets that etcd holds under another key than the newest. No value leaves this machine.

log_phase "reading the Secrets' keys in etcd"
read -r -a etcdctl <<<"$ETCDCTL"
kubectl exec -n kube-system "etcd-$MEMBER" -- "${etcdctl[@]}" --command-timeout=2m get "$PREFIX" --prefix -w fields |
  awk -F'"' -v prefix="$PREFIX" -v newest="k8s:enc:secretbox:v1:$KEY_NAME:" '
    $2 == "Key" { name = substr($4, length(prefix) + 1) }
    $2 == "Value" && index($4, newest) != 1 { print name }' >&3
