# Waits for the tunnels to the addresses in AWAITED, and moves traffic into those that answer. Prints the others.

KEEP_PEERS=$STATE/bin/keep-peers

silent() { comm -12 <("$KEEP_PEERS" silent) <(printf '%s\n' "${AWAITED[@]}" | sort); }

all_answer() { [ -z "$(silent)" ]; }

lock peers
log_phase "waiting for its tunnels to answer"
if ! retry 40 all_answer; then
  silent >&3
elif [ ! -e /etc/kubernetes/kubelet.conf ]; then
  # A host that has yet to join has no traffic to cut. It sends nothing in clear, even to a peer that is down now.
  for address in $("$KEEP_PEERS" silent); do touch "$STATE/linked/$address"; done
fi
"$KEEP_PEERS" up
