# Takes the cluster's address out of one A record, or puts back what the record held before it was taken over.
# Runs on the computer that runs Pulumi, so it keeps to bash 3.2. Its data is in the environment.
record="$RECORD_NAME.$RECORD_ZONE"
record=${record#@.}
url="$API/zones/$RECORD_ZONE/rrsets/$RECORD_NAME/A"

fail() {
  echo "The A record of $record may still point at $RECORD_ADDRESS. $1" >&2
  echo "Then run the command again. To leave the record as it is, first drop this step: pulumi state delete URN." >&2
  echo "pulumi stack --show-urns lists its URN, which ends in -undo." >&2
  exit 1
}

act() { # ACTION JSON
  call -H 'Content-Type: application/json' --data-binary "$2" "$url/actions/$1"
  case $STATUS in 2??) ;; *) refused ;; esac
}

points_at_cluster() {
  call "$url"
  case "$STATUS $ANSWER" in
  404*'"not_found"'*) return 1 ;;
  200*) ;;
  *) refused ;;
  esac
  values=$(printf %s "$ANSWER" | grep -oE '"value": *"[0-9]+(\.[0-9]+){3}"' | cut -d'"' -f4)
  printf '%s\n' "$values" | grep -qxF "$RECORD_ADDRESS"
}

prepare_calls
if ! points_at_cluster; then
  echo "$record no longer points at this cluster, so its A record is left as it is." >&2
  exit 0
fi

if [ -n "$ORIGINAL_RECORDS" ] && [ "$values" = "$RECORD_ADDRESS" ]; then
  # The TTL goes first, as a second try does nothing once the address has changed.
  act change_ttl "{\"ttl\": $ORIGINAL_TTL}"
  act set_records "{\"records\": $ORIGINAL_RECORDS}"
else
  # An address that someone has added stays. Hetzner deletes the record with its last address.
  act remove_records "{\"records\": [{\"value\": \"$RECORD_ADDRESS\"}]}"
fi

while points_at_cluster; do
  [ "$SECONDS" -lt 180 ] || fail "Hetzner took the change, but has not carried it out. Look at the zone in its console."
  sleep 1
done
