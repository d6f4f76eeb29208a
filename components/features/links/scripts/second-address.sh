# If this host also has a public address, IPv4 or IPv6, closes Kubernetes' own ports there.

addresses() { ip -o address show scope global "$@" | awk '{ print $4 }'; }

public_addresses() {
  local range
  comm -23 <(addresses | sort -u) <(for range in "${PRIVATE_RANGES[@]}" "$POD_CIDR" fc00::/7; do addresses to "$range"; done | sort -u)
}

lock filter
if [[ -n $(public_addresses) || -e $STATE/rules.nft ]]; then
  load_rules "chain input {
  type filter hook input priority filter
  ct direction reply accept
  iifname lo accept
  ip daddr { $(printf '%s, ' "${PRIVATE_RANGES[@]}")} accept
  ip6 daddr { fc00::/7, fe80::/10 } accept
  udp dport { $CLOSED_UDP } drop
  ip saddr $POD_CIDR accept
  tcp dport { $CLOSED_TCP } drop
}"
fi
