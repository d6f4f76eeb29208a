# Installs or removes what lets one of two gateways take over from the other.

set_up_failover() {
  local file
  if [ -z "$FAILOVER_SETTINGS" ]; then
    remove_unit keelyard-failover.service
    for file in "$STATE"/{failover.conf,bin/failover,bin/step-aside} /run/keelyard-failover-error; do remove "$file"; done
    ip -4 address flush dev lo scope global
    return
  fi
  need_program python3 python3
  put "$STATE/failover.conf" "$FAILOVER_SETTINGS" 600
  put "$STATE/bin/failover" "$FAILOVER_PROGRAM" 700
  put_program step-aside "exec $STATE/bin/failover step_aside"
  log_phase "trying hetzner.failoverToken" "It must be a read and write token of this project."
  retry 10 "$STATE/bin/failover" check
  put_unit keelyard-failover.service "[Service]" "ExecStart=$STATE/bin/failover watch" Environment=PYTHONUNBUFFERED=1 \
    Restart=always RestartSec=1 "[Install]" WantedBy=multi-user.target
  keep_running keelyard-failover.service "$STATE"/{failover.conf,bin/failover}
  log_phase "waiting for a gateway to take the floating IP"
  "$STATE/bin/failover" wait
}
