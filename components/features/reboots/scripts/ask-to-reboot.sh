# Installed on each node. It says on its own Node that an update needs a reboot, and reboots when that is granted there.

export KUBECONFIG=/etc/kubernetes/kubelet.conf
asked=/var/lib/keelyard/reboot-asked

note() { timeout 15 kubectl annotate node "$NODE" --overwrite "$@" >/dev/null; }

ask() {
  local notes wanted granted
  notes=$(timeout 15 kubectl get node "$NODE" -o 'jsonpath={.metadata.annotations.keelyard/reboot-wanted}:{.metadata.annotations.keelyard/reboot-granted}') || return
  wanted=${notes%%:*} granted=${notes#*:}
  touch $asked
  [ -n "$wanted" ] || note keelyard/reboot-wanted=true
  [ -n "$granted" ] || return 0
  # A grant is the time at which it ends. After that, the Lease may be another's.
  if [[ $granted =~ ^[0-9]+$ ]] && (($(date +%s) < granted)) && flock -n /run/keelyard-node.lock true; then
    stop_node
    if systemctl reboot; then sleep infinity; fi
    systemctl start kubelet
    until note "keelyard/reboot-skipped=$(date +%s) systemd refused to reboot it."; do sleep 5; done
  fi
  note keelyard/reboot-granted-
}

report_back() {
  reported_since_boot && { ! $CONTROL_PLANE || curl -fsk --max-time 2 -o /dev/null https://127.0.0.1:6443/readyz; } &&
    note keelyard/reboot-{wanted,granted,skipped}- && rm $asked
}

while :; do
  if [[ -e /run/reboot-required && -e /var/lib/keelyard/member ]]; then ask || true; elif [ -e $asked ]; then report_back || true; fi
  sleep 10
done
