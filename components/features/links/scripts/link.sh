# Sets up this machine's end of the links, or takes it away once the cluster has only one site.

has_shaken_hands() { [[ $(wg show keelyard latest-handshakes | cut -f 2) == [1-9]* ]]; }

if [ -z "$HUB_SITE" ]; then
  $PRUNE || exit 0
  remove_unit keelyard-link.service
  [ ! -e "$KEEP_LINK" ] || "$KEEP_LINK" down
  remove "$KEEP_LINK"
  remove "$STATE/link.conf"
  rm -rf "$LINKS"
  exit 0
fi

need_program wg-quick wireguard-tools
need_program nft nftables
log_phase "setting up WireGuard"
# The mark keeps the tunnel's own packets out of it. It has none of the bits that kube-proxy uses.
interface=$'[Interface]\nFwMark = 0x2c\nPrivateKey = '$PRIVATE_KEY
((PORT == 0)) || interface+=$'\nListenPort = '$PORT
put "$STATE/link.conf" "$interface" 600
put_program keep-link "$(printf 'ADDRESS=%q\n%s' "$ADDRESS" "$KEEPER")"
"$KEEP_LINK" up
put_unit keelyard-link.service "[Unit]" Before=kubelet.service StartLimitIntervalSec=0 "[Service]" \
  "ExecStartPre=$KEEP_LINK up" "ExecStart=$KEEP_LINK watch" KillMode=process Restart=always RestartSec=2 \
  "[Install]" WantedBy=multi-user.target
keep_running keelyard-link.service "$KEEP_LINK"
! $PRUNE && ((PORT == 0)) && ${HUB_IS_SET:-true} || exit 0
log_phase "waiting for the hub to answer"
retry 60 has_shaken_hands || fail "$(sed -n 's/^Endpoint = //p' "$LINKS/$STACK/hub") did not answer in 60 s." \
  "Check that this network lets UDP out to it, and that the hub's lets it in. Then run pulumi up again."
