# shellcheck shell=bash
# Installed on each machine with a link. `up` applies its settings, `watch` keeps them, and `down` takes all away.
# ADDRESS is a node's own, and is empty on a hub.

settings=/etc/wireguard/keelyard.conf table=51820
rule=(not fwmark 0x2c lookup "$table" priority 1000)

ranges() { sed -n 's/^AllowedIPs = //p' $settings | tr -s ', ' '\n'; }

# If the tunnel is gone, the blackholes keep its traffic from going out in the clear.
route() {
  local range
  for range in $(ranges); do echo "route replace blackhole $range metric 9 table $table"; done | ip -batch -
  [ -n "$(ip rule show priority 1000 table $table)" ] || ip rule add "${rule[@]}"
  [ -e /sys/class/net/keelyard ] || wg-quick up keelyard 3>&- 4>&- 9>&-
  for range in $(ranges); do echo "route replace $range dev keelyard${ADDRESS:+ src $ADDRESS} table $table"; done | ip -batch -
}

# The hub knows a node by one address. Pods' TCP is cut to fit the tunnel; their other packets go in fragments.
filter() {
  nft -f - <<RULES
table ip keelyard-link
delete table ip keelyard-link
table ip keelyard-link {
  chain source { type nat hook postrouting priority srcnat - 1; oifname keelyard snat to $ADDRESS; }
  chain arriving { type filter hook prerouting priority mangle; iifname "flannel.1" tcp flags & syn == syn tcp option maxseg size set $SEGMENT; }
  chain leaving { type filter hook postrouting priority mangle; oifname "flannel.1" tcp flags & syn == syn tcp option maxseg size set $SEGMENT; }
}
RULES
}

case $1 in
up)
  route
  wg-quick strip keelyard | grep -vx 'ListenPort = 0' | wg syncconf keelyard /dev/stdin
  ip link set keelyard mtu "$MTU"
  ip route show table $table | awk '{ print $1 == "blackhole" ? $2 : $1 }' | while read -r range; do
    grep -qFx -e "$range" -e "$range/32" <<<"$(ranges)" || ip route flush table $table exact "$range"
  done
  [ -z "$ADDRESS" ] || filter
  ;;
watch) # systemd-networkd drops rules and routes that it didn't add
  while sleep 5; do route; done
  ;;
down)
  ip link delete keelyard || true
  ip rule delete "${rule[@]}" || true
  ip route flush table $table || true
  nft delete table ip keelyard-link 2>/dev/null || true
  rm -f $settings "/var/lib/keelyard/applied/files$settings"
  ;;
esac
