# Deletes the servers of one node group. It keeps to bash 3.2, and its data is in the environment.

fail() {
  echo "The servers $NODE_GROUP-* may still be billed. $1" >&2
  echo "Then run the command again." >&2
  exit 1
}

# Prints each "id" that is three brackets deep, as in {"servers": [{"id": 7}]}. The id of its image is deeper.
server_ids() {
  printf %s "$ANSWER" | sed 's/\\.//g' | awk '
    BEGIN { RS = "\"" }
    NR % 2 == 0 { text = $0; next }
    depth == 3 && text == "id" && /^[ \t]*:/ && match($0, /[0-9]+/) { print substr($0, RSTART, RLENGTH) }
    { depth += gsub(/[[{]/, "") - gsub(/[]}]/, "") }
  '
}

prepare_calls
while :; do
  call "$API/servers?per_page=50&label_selector=hcloud%2Fnode-group%3D$NODE_GROUP"
  case "$STATUS $ANSWER" in 200*'"servers"'*) ;; *) refused ;; esac
  ids=$(server_ids)
  [ -n "$ids" ] || exit 0
  [ "$SECONDS" -lt 300 ] || fail "Hetzner still lists some after 5 minutes. Look at them in its console."
  for id in $ids; do
    call -X DELETE "$API/servers/$id"
    # One that is being made or deleted is locked for a while.
    case "$STATUS $ANSWER" in 2* | *'"not_found"'* | *'"locked"'* | *'"conflict"'*) ;; *) refused ;; esac
  done
  sleep 2
done
