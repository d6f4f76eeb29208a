# Installed on each host with a public address. It keeps the packet filter, and a tunnel to each public peer.
# `up` applies all, `watch` keeps it, `silent` prints the peers whose tunnel doesn't answer, and `down` takes all away.
#
# Each peer has a file in peers/. Once its tunnel has answered, it also has one in linked/. From then on its traffic
# takes the tunnel or is dropped. The interface `keelyard` is the link to other sites, on which a hub also relays.

state=/var/lib/keelyard
peers=$state/peers
linked=$state/linked
device=keelyard-peers
table=51825
mark=0x2c # on packets that go beside the tunnel. keep-link.sh uses the same, so neither tunnel enters the other

addresses_in() { find "$1" -type f ! -name '*~' "${@:2}" -printf '%f\n' | sort; } # FOLDER [TEST...]

public_peers() { { grep -rl --exclude='*~' '^PublicKey' $peers || true; } | sed 's|.*/||' | sort; }

# A peer notices the tunnel some seconds after this host does, and sends VXLAN beside it until then.
peers_without_tunnel() { comm -23 <(addresses_in $peers) <(addresses_in $linked -mmin +1); }

# WireGuard shakes hands every two minutes, and drops a session after three. A handshake needs both directions.
answering_peers() {
  local range handshake
  [ -e /sys/class/net/$device ] || return 0
  wg show $device dump | tail -n +2 | cut -f 4,5 | while read -r range handshake; do
    if ((handshake > EPOCHSECONDS - 180)); then echo "${range%/32}"; fi
  done | sort
}

address_set() { # NAME ADDRESSES
  local elements=${2//$'\n'/,}
  echo "set $1 { type ipv4_addr; ${elements:+elements = { $elements \};} }"
}

filter_rules() {
  local other_pods= # another pod network may have a range of its own. A forged source gets no TCP connection
  $HAS_FLANNEL || other_pods="ip saddr { $PRIVATE_RANGES } meta l4proto tcp accept"
  cat <<RULES
  $(address_set peers "$(addresses_in $peers)")
  $(address_set without_tunnel "$(peers_without_tunnel)")
  chain input {
    type filter hook input priority filter
    ct direction reply accept
    iifname { "lo", "keelyard", "$device" } accept
    udp dport 8472 ip saddr @without_tunnel accept
    udp dport 8472 drop
    ip saddr @peers accept
    ip saddr $POD_CIDR accept
    $other_pods
    tcp dport { $CLOSED_TCP } drop
    udp dport { $CLOSED_UDP } drop
  }
RULES
}

# What is encrypted already goes beside the tunnel. So does the answer from a second address of this host, such as a
# virtual one, as a peer's tunnel takes only ADDRESS. Pods' TCP is cut to fit; their other packets go in fragments.
tunnel_rules() {
  local beside="meta mark set meta mark | $mark" clamp="tcp flags & syn == syn tcp option maxseg size set" own_network=
  # Another pod network may route and masquerade outside netfilter, so only its overlay is moved: IPIP, VXLAN, Geneve.
  $HAS_FLANNEL || own_network="meta l4proto != { 4, udp } $beside; udp dport != { 4789, 6081, 8472 } $beside"
  cat <<RULES
  $(address_set public "$(public_peers)")
  $(address_set linked "$(addresses_in $linked)")
  chain choose {
    ct direction reply ct original ip daddr != $ADDRESS $beside
    ct direction original tcp dport { $ENCRYPTED } $beside
    $own_network
  }
  chain own {
    type route hook output priority -99
    ip daddr @public tcp sport { $ENCRYPTED } $beside
    ip daddr @public jump choose
  }
  chain pods { type filter hook prerouting priority -99; ip daddr @public jump choose; }
  chain sealed {
    type filter hook postrouting priority filter
    ip daddr @linked oifname != { "$device", "keelyard" } meta mark & $mark != $mark drop
  }
  chain source {
    type nat hook postrouting priority srcnat - 1
    oifname "$device" snat ip to $ADDRESS
    ip daddr @public oifname != "keelyard" tcp dport { $CLOSED_TCP } snat ip to $ADDRESS
  }
  chain arriving { type filter hook prerouting priority mangle; iifname "flannel.1" $clamp $SEGMENT; }
  chain leaving {
    type filter hook postrouting priority mangle
    oifname "flannel.1" $clamp $SEGMENT
    oifname "$device" $clamp rt mtu
  }
RULES
}

load_rules() {
  local rules
  rules=$(
    printf '%s\n' "table inet keelyard" "delete table inet keelyard" "table inet keelyard {"
    filter_rules
    [ -z "$(public_peers)" ] || tunnel_rules
    echo "}"
  )
  if [[ $rules == "$(cat $state/rules.nft 2>/dev/null)" && $(nft list chain inet keelyard input 2>&1) == *drop* ]]; then
    return
  fi
  nft -f - <<<"$rules"
  echo "$rules" >$state/rules.nft
}

# Ubuntu's AppArmor lets wg-quick read only /etc/wireguard. A prepared template may have /etc read-only.
bare=/etc/wireguard/$device.conf
[ -w /etc ] || bare=/run/wireguard/$device.conf

open_tunnel() {
  local address
  if [ ! -e /sys/class/net/$device ]; then
    printf '[Interface]\nTable = off\n' | install -D -m 600 /dev/stdin $bare
    wg-quick up $bare 3>&- 4>&- 8>&- 9>&- ||
      { echo "wg-quick failed. It needs the kernel module wireguard, which every Linux from 5.6 has." >&2 && exit 1; }
  fi
  ip link set $device mtu "$MTU" up
  # Without an address, even a loose reverse-path filter is strict (Linux: __fib_validate_source).
  ip address replace 169.254.82.5/32 scope link dev $device
  {
    cat $state/peers.conf
    for address in $(public_peers); do cat "$peers/$address"; done
  } | wg syncconf $device /dev/stdin
}

close_tunnel() {
  [ ! -e /sys/class/net/$device ] || ip link delete $device
  [ -z "$(ip rule show table $table)" ] || ip rule delete table $table
  rm -f $bare
}

# A peer's packets come both through the tunnel and beside it, and a strict filter would drop half of them.
loosen_reverse_path_filter() {
  local name settings=/proc/sys/net/ipv4/conf
  for name in $device $(ip -o address show to "$ADDRESS/32" | cut -d' ' -f2) $(ip -o route show default | grep -oP ' dev \K\S+'); do
    if [ "$(sort "$settings/all/rp_filter" "$settings/$name/rp_filter" | tail -n 1)" = 1 ]; then
      echo 2 >"$settings/$name/rp_filter"
    fi
  done
}

route_linked_peers() {
  local address routed
  routed=$(ip route show table $table 2>/dev/null | cut -d' ' -f1 | sort || true)
  for address in $(comm -13 <(echo "$routed") <(addresses_in $linked)); do
    ip route replace "$address" dev $device src "$ADDRESS" table $table
  done
  for address in $routed; do
    [ -e "$linked/$address" ] || ip route delete "$address" table $table
  done
  [ -n "$(ip rule show table $table)" ] || ip rule add not fwmark $mark/$mark lookup $table priority 1002
}

# The route comes before the rule that drops what misses it.
link_answering_peers() {
  local address
  for address in $(comm -13 <(addresses_in $linked) <(answering_peers)); do
    [ ! -e "$peers/$address" ] || touch "$linked/$address"
  done
  loosen_reverse_path_filter
  route_linked_peers
  load_rules
}

up() {
  local address
  for address in $(comm -13 <(public_peers) <(addresses_in $linked)); do rm "$linked/$address"; done
  load_rules
  if [ -n "$(public_peers)" ]; then
    open_tunnel
    link_answering_peers
  else
    close_tunnel
  fi
}

own_node() { timeout 8 kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir $state/kubectl-cache "$1" node "$NODE" "${@:2}" 2>/dev/null; }

# Another stack can't log in here, so it lists its nodes in an annotation. other_stacks.py writes those.
notes() {
  local labels
  labels=$(own_node label --list) || return 0
  [[ $labels == *keelyard/reads-peers=* ]] || own_node label keelyard/reads-peers=true >/dev/null || true
  own_node annotate --list | sed -nE 's|^keelyard/peers-([-a-z0-9]+)=|\1 |p' || true
}

follow_note() { # STACK ID add|only ADDRESS:FILE...
  local entry address
  for entry in "${@:4}"; do
    address=${entry%%:*}
    [[ $address =~ ^[0-9]+(\.[0-9]+){3}$ ]] || continue
    base64 -d <<<"${entry#*:}" >"$peers/$address~" && mv "$peers/$address~" "$peers/$address"
  done
  if [ "$3" = only ]; then
    for address in $(addresses_in $peers); do
      [[ " ${*:4}" == *" $address:"* ]] || ! grep -qxF "# Stack $1" "$peers/$address" || rm "$peers/$address"
    done
  fi
  up
  echo "$2" >>$state/followed-notes
}

follow_notes() {
  local words
  while read -ra words; do
    if ((${#words[@]} < 3)) || grep -qsxF -e "${words[1]}" $state/followed-notes; then continue; fi
    flock 8
    follow_note "${words[@]}" </dev/null
    flock -u 8
  done <<<"$(notes)"
}

# A step runs `up` beside the watcher, so they take turns.
exec 8>/run/keelyard-keep-peers.lock

case $1 in
up)
  flock 8
  up
  ;;
watch) # systemd-networkd drops rules and routes that it didn't add, and nftables.service all tables
  for ((round = 0; ; round++)); do
    sleep 3
    if $HAS_OTHER_STACKS && ((round % 4 == 0)); then follow_notes; fi
    flock 8
    if [ -e /sys/class/net/$device ]; then link_answering_peers; else up; fi
    flock -u 8
  done
  ;;
silent) comm -23 <(public_peers) <(answering_peers) ;;
down)
  close_tunnel
  nft delete table inet keelyard || true
  ;;
esac
