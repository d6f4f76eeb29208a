# shellcheck shell=bash
# Keeps one stack's peers and routes, each in a file. One that has left the stack file stays until a step with PRUNE.

LINKS=$STATE/links KEEP_LINK=$STATE/bin/keep-link

lock link
# What an earlier hub needed would be in the way of the new one.
if [ -n "$HUB_SITE" ] && [ -n "${PORT:-}" ] && ! file_equals "$LINKS/.role" "$HUB_SITE $PORT"; then
  rm -rf "$LINKS"
  put "$LINKS/.role" "$HUB_SITE $PORT"
fi
for ((index = 0; index < ${#ENTRIES[@]} && ${#HUB_SITE}; index += 2)); do
  put "$LINKS/$STACK/${ENTRIES[index]}" "${ENTRIES[index + 1]}"
done
for file in "$LINKS/$STACK"/*; do
  ! $PRUNE || [[ -n $HUB_SITE && " ${ENTRIES[*]} " == *" ${file##*/} "* ]] || rm -f "$file"
done
# A joined stack's step ends here.
[ -n "${PORT:-}" ] || [ ! -e "$KEEP_LINK" ] || "$KEEP_LINK" up
