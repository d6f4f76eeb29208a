# A node's way out through the gateway, and the guard on its ingress ports.

has_route() { [ -n "$(ip route show default)" ]; }

lock network
log_phase "setting its default route and resolvers" "See journalctl -u keelyard-route."
resolv_conf=
if systemctl -q is-active systemd-resolved; then
  resolved=/etc/systemd/resolved.conf.d/keelyard.conf settings=$'[Resolve]\nDNS='${NAMESERVERS[*]}
  file_equals $resolved "$settings" || { put $resolved "$settings" && systemctl restart systemd-resolved; }
else
  resolv_conf=$(printf 'nameserver %s\n' "${NAMESERVERS[@]}")
fi
put_program keep-route "$(printf 'RESOLV_CONF=%q\n%s' "$resolv_conf" "$ROUTE_PROGRAM")"
put_unit keelyard-route.service "[Service]" "ExecStart=$STATE/bin/keep-route" Restart=always RestartSec=1 \
  "[Install]" WantedBy=multi-user.target
keep_running keelyard-route.service "$STATE/bin/keep-route"
retry 60 has_route

# The ingress controller believes forwarded headers from any peer, and Hetzner's firewalls ignore private traffic.
guard="chain ingress {
  type filter hook input priority filter
  ip saddr $BALANCER accept
  fib saddr type local accept
  tcp dport { 80, 443 } reject with tcp reset
}"
load_rules "${BALANCER:+$guard}"
