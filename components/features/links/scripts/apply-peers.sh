# Has a host that already has its filter apply what list-peers.sh noted.

[ ! -e "$KEEP_PEERS" ] || "$KEEP_PEERS" up
