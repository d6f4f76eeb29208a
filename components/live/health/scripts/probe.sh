# Tries the network from inside this node's probe pod. The pod's image has no tools, so this lends it the machine's bash.

export CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET

in_pod() { timeout 2 nsenter --target "$PROCESS" --net bash -c "$1" - "${@:2}" 2>&1; }

# A good reply has no error, and an answer.
resolves() {
  local question='\x4b\x59\1\0\0\1\0\0\0\0\0\0'$DNS_QUESTION
  # shellcheck disable=SC2016
  [[ $(in_pod 'exec 5<>"/dev/udp/$1/53"; printf "$2" >&5
    dd bs=512 count=1 status=none <&5 | od -An -tx1 -N8' "$DNS_ADDRESS" "$question") =~ ^\ 4b\ 59\ ..\ .0\ 00\ 01\ 00\ 0[1-9] ]]
}

# Nothing listens in the other pods, so a refusal is their answer.
reaches_a_peer() {
  local peer
  for peer in "${PEERS[@]}"; do
    # shellcheck disable=SC2016
    [[ $(in_pod ': <"/dev/tcp/$1/9"' "$peer") != *"Connection refused"* ]] || return 0
  done
  return 1
}

log_phase "finding the probe pod"
PROCESS=$(crictl inspectp -o go-template --template '{{.info.pid}}' "$(crictl pods -q --state ready --name "^$POD\$" | head -n 1)")
log_phase "trying the pod network"
if ((${#PEERS[@]})) && ! LONGEST_PAUSE=5 retry "$PATIENCE" reaches_a_peer; then
  echo peers >&3
elif ! LONGEST_PAUSE=5 retry "$DNS_PATIENCE" resolves; then
  echo dns >&3
fi
