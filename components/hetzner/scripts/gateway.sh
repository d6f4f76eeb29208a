# shellcheck shell=bash
# The gateway: NAT for the nodes, a jump host for SSH, and a forward to the API's balancer.

has_address() { [ -n "$(ip -o address show to "$ADDRESS/32")" ]; }

take_turn gateway
# Pulumi never closes its connections, and can't tell that a node behind this one has lost power.
sshd_lines=("MaxStartups 200:30:400")
! sshd -t -o ChannelTimeout=direct-tcpip=2m || sshd_lines+=("ChannelTimeout direct-tcpip=2m")
configure_sshd gateway "${sshd_lines[@]}"
refuse_passwords
authorize_admins

put /etc/sysctl.d/99-keelyard.conf net.ipv4.ip_forward=1
sysctl -q -w net.ipv4.ip_forward=1
load_rules "chain api {
  type nat hook prerouting priority dstnat
  fib daddr type local tcp dport 6443 dnat ip to $API_ADDRESS
}
chain outbound {
  type nat hook postrouting priority srcnat
  ct status dnat masquerade
  ip saddr $NETWORK ip daddr != $NETWORK masquerade
}
chain forward {
  type filter hook forward priority filter; policy drop
  tcp flags syn / syn,rst tcp option maxseg size set rt mtu
  ct state established,related accept
  ct status dnat accept
  ip saddr $NETWORK accept
}"

doing "waiting for its private interface to get $ADDRESS" "Check in Hetzner's console that it is attached to the network."
retry 240 has_address
schedule_security_updates
