# Gives each peer in ENTRIES a file on this host. Any other whose stack is PRUNED loses its own.

PEERS=$STATE/peers KEEP_PEERS=$STATE/bin/keep-peers

lock peers
log_phase "noting its peers"
mkdir -p "$PEERS" "$STATE/linked"
declare -A listed=()
for ((index = 0; index < ${#ENTRIES[@]}; index += 2)); do
  put "$PEERS/${ENTRIES[index]}" "${ENTRIES[index + 1]}"
  listed[${ENTRIES[index]}]=true
done
for file in "$PEERS"/*; do
  [[ -n $PRUNED && -e $file && -z ${listed[${file##*/}]:-} ]] || continue
  if grep -qxF "# Stack $PRUNED" "$file"; then rm "$file"; fi
done
