# Installs the packet filter on a host with a public address, and its end of the tunnels. It follows list-peers.sh.

# A firewall that admits the peers by their interface would pass the handshake, and then drop all that is in the tunnel.
own_firewall_may_drop_the_tunnel() {
  local rules
  rules=$({ nft list ruleset | sed '/^table inet keelyard {/,/^}/d' && { ! has iptables-legacy-save || iptables-legacy-save; }; } 2>/dev/null || true)
  [[ $rules != *keelyard-peers* ]] && grep -qE 'hook input .*policy drop|^:INPUT DROP|^table inet firewalld' <<<"$rules"
}

need_program nft nftables
if $MAY_HAVE_TUNNELS; then
  if [ ! -e /sys/class/net/keelyard-peers ] && own_firewall_may_drop_the_tunnel; then
    fail "Its own firewall has no rule for the interface keelyard-peers, on which the other hosts' traffic will arrive." \
      "Let that and UDP port $PORT in. With ufw: ufw allow in on keelyard-peers && ufw allow $PORT/udp"
  fi
  need_program wg-quick wireguard-tools
  [[ -e /sys/class/net/keelyard-peers || -z $(ss -Hlun "sport = :$PORT") ]] ||
    fail "Its UDP port $PORT, which the tunnels between public hosts need, is in use. Free it; ss -lunp or wg names the user."
fi
log_phase "setting up its packet filter"
put "$STATE/peers.conf" $'[Interface]\nFwMark = 0x2c\n'"ListenPort = $PORT"$'\n'"PrivateKey = $PRIVATE_KEY" 600
put_program keep-peers "$KEEPER"
"$KEEP_PEERS" up
# `keelyard status` looks for rules.nft's table, and `keelyard repair` restarts the unit of this name.
put_unit keelyard-rules.service "[Unit]" Before=kubelet.service StartLimitIntervalSec=0 "[Service]" \
  "ExecStartPre=$KEEP_PEERS up" "ExecStart=$KEEP_PEERS watch" KillMode=process Restart=always RestartSec=2 \
  "[Install]" WantedBy=multi-user.target
keep_running keelyard-rules.service "$KEEP_PEERS"
