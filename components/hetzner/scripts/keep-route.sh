# Installed on each node. Hetzner's DHCP gives no default route and no resolver, and its clients drop what they didn't
# add. This works under any of them: it puts both back whenever a route or an address changes.

restore() {
  local interface
  interface=$(ip -o address show to "$ADDRESS/32" | cut -d' ' -f2)
  if [ -n "$interface" ] && [ -z "$(ip route show default via "$ROUTER")" ]; then
    ip route replace default via "$ROUTER" dev "$interface" onlink || true
  fi
  if [ -n "$RESOLV_CONF" ] && [ "$(cat /etc/resolv.conf)" != "$RESOLV_CONF" ]; then
    rm -f /etc/resolv.conf
    echo "$RESOLV_CONF" >/etc/resolv.conf
  fi
}

exec 5< <(ip -4 monitor route address)
while restore; do
  read -r -t 10 -u 5 _ || (($? > 128))
done
