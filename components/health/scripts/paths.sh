# shellcheck shell=bash
# On a control plane: tries the API's way to each kubelet, and the way in through ingress. Each that fails gives a line.

ask_kubelet() {
  local said
  said=$(kubectl --request-timeout=2s get --raw "/api/v1/nodes/$1/proxy/healthz" 2>&1) ||
    printf '%s\t%s\n' "$1" "$(tail -n 1 <<<"$said" | cut -c -300)" >&3
}

# Over HTTPS, as a balancer may answer plain HTTP by itself. With no Ingress for that name, a controller says 404.
ask_ingress() {
  local said
  said=$(curl -sSk --max-time 2 -o /dev/null -w 'HTTP %{http_code}\n' "https://$INGRESS_ADDRESS/" 2>&1) || true
  [[ $said == "HTTP "[1-4]* ]] || printf 'ingress\t%s\n' "$(grep -v 'HTTP 000' <<<"$said" | head -n 1)" >&3
}

[ -z "$INGRESS_ADDRESS" ] || ask_ingress &
for index in "${!KUBELETS[@]}"; do
  ask_kubelet "${KUBELETS[index]}" &
  (((index + 1) % 16)) || wait
done
wait
