# Keeps one stack's peers and routes, each in a file. One that has left the stack file stays until a step with PRUNE.

LINKS=$STATE/links KEEP_LINK=$STATE/bin/keep-link

number() { local IFS=. a b c d && read -r a b c d <<<"$1" && echo $((a << 24 | b << 16 | c << 8 | d)); } # ADDRESS

holds() { ((($(number "${1%/*}") ^ $(number "$2")) >> (32 - ${1#*/}) == 0)); } # RANGE ADDRESS

needed_addresses() {
  {
    echo "${ADDRESS:+$ADDRESS own address}"
    ip -4 route show default | awk '$2 == "via" { print $3, "router" }'
    awk '$1 == "nameserver" { print $2, "name server" }' /etc/resolv.conf /run/systemd/resolve/resolv.conf 2>/dev/null || true
    ss -4Htnp state established | awk '/"sshd/ { sub(/:.*/, "", $4); print $4, "SSH client" }'
  } | grep -E '^[0-9.]+ '
}

# With one of those in the tunnel, nobody could log in to undo it.
refuse_lockout() {
  local index range address what needed
  needed=$(needed_addresses)
  for ((index = 0; index < ${#ENTRIES[@]}; index += 2)); do
    [[ ! -e $LINKS/$STACK/${ENTRIES[index]} && ${ENTRIES[index + 1]} =~ \#\ Route\ (.*) ]] || continue
    range=${BASH_REMATCH[1]}
    while read -r address what; do
      ! holds "$range" "$address" || fail "$range is at another site, and holds this machine's $what, $address." \
        "Its routes were not changed. Give one of the two sites another network."
    done <<<"$needed"
  done
}

# Only the hub's owner sends JOINED_NETWORKS.
shut_out_strangers() {
  local file range
  for file in "$LINKS"/*/*; do
    [[ $file != "$LINKS/$STACK/"* && -e $file ]] || continue
    for range in "${JOINED_NETWORKS[@]}"; do
      ! holds "$range" "$(sed -n 's|^AllowedIPs = \(.*\)/32|\1|p' "$file")" || continue 2
    done
    rm "$file"
  done
}

lock link
log_phase "noting its peers and routes"
if [ -n "$HUB_SITE" ]; then
  refuse_lockout
  ${HUB_IS_SET:-true} || [ ! -e "$STATE/link.conf" ] || grep -qF "$PRIVATE_KEY" "$STATE/link.conf" ||
    fail "The hub did not answer SSH, so it lacks the new keys, and this node keeps its old ones. Reach the hub, or undo the edit."
  # What an earlier hub needed would be in the way of the new one.
  if [ -n "${PORT:-}" ] && ! file_equals "$LINKS/.role" "$HUB_SITE $PORT"; then
    rm -rf "$LINKS"
    put "$LINKS/.role" "$HUB_SITE $PORT"
  fi
  for ((index = 0; index < ${#ENTRIES[@]}; index += 2)); do put "$LINKS/$STACK/${ENTRIES[index]}" "${ENTRIES[index + 1]}"; done
fi
if $PRUNE; then
  for file in "$LINKS/$STACK"/*; do [[ " ${ENTRIES[*]} " == *" ${file##*/} "* ]] || rm -f "$file"; done
  [ "${PORT:-0}" = 0 ] || shut_out_strangers
fi
# A joined stack's step on the hub ends here.
[ -n "${PORT:-}" ] || [ ! -e "$KEEP_LINK" ] || "$KEEP_LINK" up
