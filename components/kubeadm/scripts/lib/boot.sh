# A Ready that was reported before the reboot proves nothing. The kubelet reports as it starts.

reported_since_boot() {
  local ready='.status.conditions[?(@.type=="Ready")]' status when started
  curl -fs --max-time 2 -o /dev/null http://127.0.0.1:10248/healthz || return 1
  [[ ! -e /etc/cni/net.d/10-flannel.conflist || -e /run/flannel/subnet.env ]] || return 1
  read -r status when < <(timeout 15 kubectl get node "$NODE" -o "jsonpath={$ready.status} {$ready.lastHeartbeatTime}{'\n'}") &&
    started=$(date -d "$(TZ=UTC systemctl show -P UserspaceTimestamp)" +%s) &&
    [ "$status" = True ] && (($(date -d "$when" +%s) >= started))
}
