# Installed on the gateway. A server with a public address gets its private card after it has booted, and only some
# images then set it up. This gives the card what Hetzner's DHCP would, and leaves one that has its address alone.

card_with() { ip -o link show | grep -iF "link/ether $1 " | cut -d' ' -f2 | cut -d@ -f1 | tr -d :; } # MAC

# The service answers with a YAML list, one entry for each network.
listed_mac() {
  curl -fsS --max-time 3 --noproxy '*' http://169.254.169.254/hetzner/v1/metadata/private-networks |
    awk -v address="$ADDRESS" '/^- / { ip = mac = "" } { sub(/^- /, ""); gsub(/["\047]/, "") }
      $1 == "ip:" { ip = $2 } $1 == "mac_address:" { mac = $2 } ip == address && mac && !found++ { print mac }'
}

# The last answer is kept, so that a reboot doesn't depend on the metadata service.
find_card() {
  local mac saved=/var/lib/keelyard/private-mac
  [ ! -s $saved ] || ! card_with "$(<$saved)" || return 0
  mac=$(listed_mac) || return 1
  [ -n "$mac" ] || { echo "Hetzner's metadata service lists no network with $ADDRESS" >&2 && return 1; }
  echo "$mac" >$saved
  card_with "$mac" || { echo "No card has $mac, which Hetzner's metadata service lists for $ADDRESS" >&2 && return 1; }
}

configure() {
  local card
  [ -z "$(ip -o address show to "$ADDRESS/32")" ] || return 0
  card=$(find_card) &&
    ip link set "$card" mtu 1450 up &&
    ip route replace "$ROUTER" dev "$card" scope link &&
    ip route replace "$NETWORK" via "$ROUTER" dev "$card" &&
    ip address replace "$ADDRESS/32" dev "$card"
}

exec 5< <(ip monitor link address)
while :; do
  pause=30
  configure || pause=2
  read -r -t $pause -u 5 _ || (($? > 128))
done
