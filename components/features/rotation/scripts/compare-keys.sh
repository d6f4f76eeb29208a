# Tells the program what must restart for this node to have the keys of a phase: nothing, api or all.

lock node
if $CONTROL_PLANE && is_member; then recover_interrupted_swap; fi
if [ -e "$STATE/rotating" ] && is_member; then
  echo "again $(<"$STATE/rotating")" >&3
elif ! is_member; then
  echo nothing >&3
elif [ -n "$AUTHORITIES" ] && ! file_equals /etc/kubernetes/pki/ca.crt "$AUTHORITIES"; then
  echo all >&3
elif [ -n "$ENCRYPTION" ] && ! file_equals "$ENCRYPTION_FILE" "$ENCRYPTION"; then
  echo api >&3
else
  echo nothing >&3
fi
