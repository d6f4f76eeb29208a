# Where the host's own resolver file would mislead pods, they get a filtered copy, which follows the original.

# A pod tries each name under every search domain first, so a wildcard there would answer for the whole internet.
has_wildcard() { # FILE
  local domain
  for domain in $(sed -n 's/^search[[:space:]]//p' "$1" | tail -n 1); do
    [ "$domain" = . ] || ! getent ahostsv4 "keelyard-$RANDOM.example.com.${domain%.}." || return 0
  done
  return 1
}

configure_resolver() {
  [ "$OWN_RESOLVER" = - ] || return 0
  log_phase "checking the resolver's search domains"
  local file dropped=$LOOPBACK copy=$STATE/pod-resolv.conf
  file=$(host_resolver)
  if has_wildcard "$file"; then dropped+='|^search'; elif ! grep -qE "$LOOPBACK" "$file"; then return 0; fi
  # While the network starts, the original may name no server. The last copy then stays.
  put_program resolver "grep -vE '$dropped' $file >$copy~ && grep -q ^nameserver $copy~ && mv $copy~ $copy || true"
  put_unit keelyard-resolver.service "[Unit]" "StartLimitIntervalSec=0" "[Service]" "Type=oneshot" "ExecStart=$STATE/bin/resolver"
  put_unit keelyard-resolver.path "[Unit]" "Wants=keelyard-resolver.service" "[Path]" "PathChanged=$(realpath "$file")" \
    "[Install]" "WantedBy=multi-user.target"
  "$STATE/bin/resolver"
  keep_running keelyard-resolver.path
}
