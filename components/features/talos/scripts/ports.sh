# On a control plane: names each Ready control plane whose signer is shut, and each such Talos node whose API is.

ROW='{.metadata.name} {.status.conditions[?(@.type=="Ready")].status} {.status.addresses[?(@.type=="InternalIP")].address}'

try_port() { # PORT SELECTOR [THE ONLY NAMES]
  local name ready address
  kube_once get nodes -l "$2" -o "jsonpath={range .items[*]}$ROW{'\n'}{end}" >"$WORK/nodes"
  while read -r name ready address _; do
    [[ $ready == True && " ${3:-$name} " == *" $name "* ]] || continue
    # shellcheck disable=SC2016 # for the inner shell
    { timeout 3 bash -c ': <"/dev/tcp/$0/$1"' "$address" "$1" 2>/dev/null || echo "$name" >&3; } &
  done <"$WORK/nodes"
}

try_port 50001 node-role.kubernetes.io/control-plane
try_port 50000 keelyard/stack "${TALOS_NODES[*]}"
wait
