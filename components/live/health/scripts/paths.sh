# On a control plane: tries the API's way to each kubelet, and the way in through ingress. Each that fails gives a line.

# One curl asks for all of them. A kubectl for each would outlast a preview's look on a large cluster.
ask_kubelets() {
  local node status error targets=()
  cd "$WORK" || return
  printf %s "$AUTHORITY" >ca.pem
  printf %s "$CREDENTIAL" >operator.pem
  for node in "${KUBELETS[@]}"; do targets+=(-o "$node" "$ENDPOINT/api/v1/nodes/$node/proxy/healthz"); done
  curl -qs --parallel --max-time 2 --noproxy '*' --cacert ca.pem --cert operator.pem \
    -w '%{filename_effective} %{http_code} %{errormsg}\n' "${targets[@]}" >answers.txt || [ -s answers.txt ]
  while read -r node status error; do
    [ "$status" = 200 ] || printf '%s\t%s\n' "$node" "${error:-HTTP $status $(message_in "$node")}" >&3
  done <answers.txt
}

message_in() { sed -n 's/.*"message": *"\(\([^"\\]\|\\.\)*\)".*/\1/p' "$1" | head -n 1 | cut -c -300; } # THE API'S ERROR

# Over HTTPS, as a balancer may answer plain HTTP by itself. With no Ingress for that name, a controller says 404.
ask_ingress() {
  local said
  said=$(curl -sSk --max-time 2 -o /dev/null -w 'HTTP %{http_code}\n' "https://$INGRESS_ADDRESS/" 2>&1) || true
  [[ $said == "HTTP "[1-4]* ]] || printf 'ingress\t%s\n' "$(grep -v 'HTTP 000' <<<"$said" | head -n 1)" >&3
}

[ -z "$INGRESS_ADDRESS" ] || ask_ingress &
((${#KUBELETS[@]} == 0)) || ask_kubelets
wait
