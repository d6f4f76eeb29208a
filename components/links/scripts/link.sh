# shellcheck shell=bash
# Sets this machine's peers. On a hub, one that has left the stack file stays until a step with PRUNE.

FOLDER=$STATE/peers SETTINGS=/etc/wireguard/keelyard.conf

has_shaken_hands() { [[ $(wg show keelyard latest-handshakes | cut -f 2) == [1-9]* ]]; }

lock link
mkdir -p "$FOLDER"
for ((index = 0; index < ${#PEERS[@]}; index += 2)); do put "$FOLDER/${PEERS[index]}" "${PEERS[index + 1]}"; done
for file in "$FOLDER"/*; do ! $PRUNE || [[ " ${PEERS[*]} " == *" ${file##*/} "* ]] || rm -f "$file"; done
if [ -z "$(ls "$FOLDER")" ]; then
  remove_unit keelyard-link.service
  [ ! -e "$STATE/bin/keep-link" ] || "$STATE/bin/keep-link" down
  remove "$STATE/bin/keep-link"
  exit 0
fi

need_program wg-quick wireguard-tools
need_program nft nftables
log_phase "setting up WireGuard" "Its kernel needs the module wireguard, as every Linux from 5.6 has."
# The mark keeps the tunnel's own packets out of it. It has none of the bits that kube-proxy uses.
put $SETTINGS "[Interface]
PrivateKey = $PRIVATE_KEY
ListenPort = $PORT
FwMark = 0x2c
MTU = $MTU
Table = off
$(cat "$FOLDER"/*)" 600
put_program keep-link "$(printf 'ADDRESS=%q\n%s' "$ADDRESS" "$KEEPER")"
"$STATE/bin/keep-link" up
put_unit keelyard-link.service "[Unit]" Before=kubelet.service StartLimitIntervalSec=0 "[Service]" \
  "ExecStartPre=$STATE/bin/keep-link up" "ExecStart=$STATE/bin/keep-link watch" KillMode=process Restart=always RestartSec=2 \
  "[Install]" WantedBy=multi-user.target
keep_running keelyard-link.service "$STATE/bin/keep-link"
[ -n "$ADDRESS" ] || exit 0
log_phase "waiting for the gateway to answer" "Check that this network lets UDP out to $(sed -n 's/^Endpoint = //p' $SETTINGS)."
retry 60 has_shaken_hands
