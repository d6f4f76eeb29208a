# Ends this node's own drain, in the same step as its upgrade or reboot: the next node must not start before.

serves_ingress() { curl -fs --max-time 2 -o /dev/null http://127.0.0.1:10254/healthz; }

let_pods_back() {
  log_phase "letting pods back"
  MARKS=$(node_field "$NODE" '{.metadata.annotations.keelyard/cordoned}:{.metadata.labels.keelyard/ingress}')
  [[ $MARKS != *:paused ]] || kube label node "$NODE" --overwrite keelyard/ingress=true
  [[ $MARKS != true:* ]] ||
    kube patch node "$NODE" -p '{"metadata":{"annotations":{"keelyard/cordoned":null}},"spec":{"unschedulable":null}}'
}

return_to_service() {
  let_pods_back
  [[ $MARKS == *:paused || $MARKS == *:true ]] || return 0
  log_phase "waiting for the ingress controller" "See kubectl get pods -n ingress-nginx -o wide. No later node was touched."
  retry 180 serves_ingress
}
