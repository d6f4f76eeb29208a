# Installed on a node at another site. It leads ENDPOINT to one of SERVERS, and to another when that one fails.
# If the endpoint has a NAME, /etc/hosts turns that into ENDPOINT.

line="$ENDPOINT $NAME # keelyard"

current() { nft list table ip keelyard-endpoint 2>/dev/null | sed -n '0,/dnat/s/.*dnat to \(.*\):.*/\1/p' || true; }

is_ready() { curl -fsk --max-time 2 -o /dev/null "https://$1:6443/readyz"; }

lead_to() {
  local rule="ip daddr $ENDPOINT tcp dport $PORT dnat to $1:6443"
  nft -f - <<RULES
table ip keelyard-endpoint
delete table ip keelyard-endpoint
table ip keelyard-endpoint {
  chain own { type nat hook output priority -101; $rule; }
  chain pods { type nat hook prerouting priority -101; $rule; }
}
RULES
}

# cloud-init may write /etc/hosts anew at each boot.
up() {
  [ -z "$NAME" ] || grep -q "^$ENDPOINT $NAME" /etc/hosts || printf '%s\n' "$line" "$(</etc/hosts)" >/etc/hosts
  [ -n "$(current)" ] || lead_to "${SERVERS[0]}"
}

# One that has left the list is kept until another is ready, as it serves until its successors have joined.
choose() {
  local now server
  now=$(current)
  [[ " ${SERVERS[*]} " != *" $now "* ]] || ! is_ready "$now" || return 0
  for server in $(shuf -e "${SERVERS[@]}"); do
    [ "$server" = "$now" ] || ! is_ready "$server" || { lead_to "$server" && return; }
  done
}

case $1 in
up) up ;;
watch) while sleep 2; do up && choose; done ;;
down)
  nft delete table ip keelyard-endpoint || true
  ! grep -qFx "$line" /etc/hosts || printf '%s\n' "$(grep -vFx "$line" /etc/hosts)" >/etc/hosts
  ;;
esac
