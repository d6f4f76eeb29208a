# The second step of a restore, on every control plane: stops the old cluster, and sets its data aside.

lock node
[ -e "$STATE/tried" ] && ! file_equals "$STATE/restores" "$RESTORES" || exit 0
log_phase "stopping the control plane"
rm -f "$STATE/member"
systemctl stop kubelet
crictl ps -q --name '^(etcd|kube-apiserver)$' | xargs -r crictl stop --timeout 1
if [ -d /var/lib/etcd/member ]; then
  mv /var/lib/etcd/member "$(mktemp -d "$STATE/etcd-before-restore-$RESTORES-XXXX")"
fi
wipe
