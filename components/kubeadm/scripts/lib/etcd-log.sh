# Without this, a young cluster loses voters of etcd when it is restarted twice after a new minor.
# At each start etcd replays its log since its last snapshot of it. From 3.6, it takes an older minor's entry there for
# a downgrade, and saves a snapshot with the voters of that time (etcd v3.6.5: `ClusterVersionSet` in
# server/etcdserver/apply/apply.go, and `snapshot` in server/etcdserver/server.go). So that entry is left behind first:
# every member takes a snapshot within 10,000 entries, and deleting no key makes an entry and changes nothing.
pass_old_etcd_log() { # ETCD'S MANIFEST
  local pki=/etc/kubernetes/pki/etcd next
  next=$(grep -o '/etcd:[0-9]*\.[0-9]*\.' "$STATE/etcd-image")
  ! grep -qF "$next" "$1" || return 0
  log_phase "moving etcd's log on, for its new minor"
  timeout 120 curl -fs --parallel --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key \
    -d "{\"key\": \"$(printf keelyard | base64)\"}" 'https://127.0.0.1:2379/v3/kv/deleterange?n=[0-10100]' >/dev/null ||
    echo "Not all of it went through. Only a cluster in its first hours needs this."
}
