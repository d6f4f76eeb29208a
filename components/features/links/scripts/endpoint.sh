# Gives a node at another site its own way to the API, as the endpoint is only on the founding site's LAN.

lock endpoint
need_program nft nftables
need_program curl curl
log_phase "leading the API's endpoint to the control planes" "See journalctl -u keelyard-endpoint."
[ -z "$NAME" ] || [ -w /etc/hosts ] || grep -q "^$ENDPOINT $NAME" /etc/hosts ||
  fail "Its /etc/hosts is read-only. Add the line '$ENDPOINT $NAME' to it in the template."
put_program keep-endpoint "$KEEPER"
put_unit keelyard-endpoint.service "[Unit]" Before=kubelet.service StartLimitIntervalSec=0 "[Service]" \
  "ExecStartPre=$STATE/bin/keep-endpoint up" "ExecStart=$STATE/bin/keep-endpoint watch" Restart=always RestartSec=2 \
  "[Install]" WantedBy=multi-user.target
keep_running keelyard-endpoint.service "$STATE/bin/keep-endpoint"
