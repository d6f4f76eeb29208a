# Installed on each machine with a link. `up` applies its settings, `watch` keeps them, and `down` takes all away.
# ADDRESS is a node's own, and is empty on a gateway.

state=/var/lib/keelyard
own=(not fwmark 0x2c lookup 51820 priority 1000) relayed=(iif keelyard lookup 51821 priority 1001)

entries() { find $state/links -mindepth 2 -type f ! -name '*~' -exec cat {} +; }

ranges() { entries | sed -n "s/^# $1 //p"; } # Route, Relay OR Near

route() { # KIND TABLE RULE...
  local wanted range
  wanted=$(ranges "$1")
  for range in $wanted; do echo "route replace $range dev keelyard${ADDRESS:+ src $ADDRESS} table $2"; done | ip -batch -
  for range in $(ip route show table "$2" 2>/dev/null | cut -d' ' -f1); do
    [[ $'\n'$wanted$'\n' =~ $'\n'"$range"(/32)?$'\n' ]] || ip route delete "$range" table "$2"
  done
  [ -z "$wanted" ] || [ -n "$(ip rule show table "$2")" ] || ip rule add "${@:3}"
}

routes() {
  route Route 51820 "${own[@]}"
  route Relay 51821 "${relayed[@]}"
}

# If the tunnel or a route is missing, `sealed` keeps its traffic from going out in the clear.
# The hub knows a node by one address. Pods' TCP is cut to fit the tunnel; their other packets go in fragments.
filter() {
  local far near floating='' clamp="tcp flags & syn == syn tcp option maxseg size set" exposed=
  far=$(ranges Route | paste -sd,)
  [ -z "$far" ] || far="elements = { $far };"
  near=$({ printf '%s\n' 10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 && ranges Near && ranges Relay; } | paste -sd,)
  # A gateway must answer from the floating address that it was called on, or the node's NAT drops the answer.
  [ -n "$ADDRESS" ] || floating="udp dport 51820 fib daddr type local redirect;"
  ! $IS_EXPOSED || exposed="iifname != keelyard udp dport 8472 drop;" # VXLAN would take packets from anyone
  nft -f - <<RULES
table ip keelyard-link
delete table ip keelyard-link
table ip keelyard-link {
  set far { type ipv4_addr; flags interval; auto-merge; $far }
  set near { type ipv4_addr; flags interval; auto-merge; elements = { $near }; }
  chain sealed {
    type filter hook postrouting priority filter
    oifname != keelyard ip daddr @far meta mark != 0x2c drop
    oifname != keelyard ip daddr != @near udp dport 8472 drop
  }
  chain floating { type nat hook prerouting priority dstnat; $floating }
  chain exposed { type filter hook input priority filter; $exposed }
  chain source { type nat hook postrouting priority srcnat - 1; ${ADDRESS:+oifname keelyard iifname != keelyard snat to $ADDRESS;} }
  chain arriving { type filter hook prerouting priority mangle; iifname "flannel.1" $clamp $SEGMENT; }
  chain leaving { type filter hook postrouting priority mangle; oifname "flannel.1" $clamp $SEGMENT; oifname keelyard $clamp rt mtu; }
}
RULES
}

# Ubuntu's AppArmor lets wg-quick read only /etc/wireguard. A prepared template may have /etc read-only.
bare=/etc/wireguard/keelyard.conf
[ -w /etc ] || bare=/run/wireguard/keelyard.conf

up() {
  filter
  if [ ! -e /sys/class/net/keelyard ]; then
    printf '[Interface]\nTable = off\n' | install -D -m 600 /dev/stdin $bare
    wg-quick up $bare 3>&- 4>&- 8>&- 9>&- ||
      { echo "wg-quick failed. It needs the kernel module wireguard, which every Linux from 5.6 has." >&2 && exit 1; }
  fi
  ip link set keelyard mtu "$MTU"
  { cat $state/link.conf && entries; } | wg syncconf keelyard /dev/stdin
  routes
}

# A peer follows whatever address last answered. `up` sends it to the hub's again, and looks a name up anew.
is_stale() {
  local hub
  hub=$(entries | sed -n 's/^Endpoint = //p')
  [ -n "$hub" ] || return 1
  [[ $hub != *[a-z]* && $(wg show keelyard endpoints | cut -f 2) != "$hub" ]] ||
    (($(wg show keelyard latest-handshakes | cut -f 2) < EPOCHSECONDS - 135))
}

# A step runs `up` beside the watcher. Both look first and then add or delete, so they take turns. The step holds
# its own lock meanwhile, so this must be another.
exec 8>/run/keelyard-keep-link.lock

case $1 in
up)
  flock 8
  up
  ;;
watch) # systemd-networkd drops rules and routes that it didn't add, and nftables.service all tables
  while sleep 5; do
    flock 8
    if [ -e /sys/class/net/keelyard ] && nft list table ip keelyard-link >/dev/null && ! is_stale; then routes; else up; fi
    flock -u 8
  done
  ;;
down)
  ip link delete keelyard || true
  ip rule delete "${own[@]}" || true
  ip rule delete "${relayed[@]}" 2>/dev/null || true
  nft delete table ip keelyard-link || true
  rm -f $bare
  ;;
esac
