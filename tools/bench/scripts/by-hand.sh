#!/usr/bin/env bash
# The baseline: `by-hand.sh FOLDER JOB VERSION NODE...`. FOLDER holds ssh_config, kubeadm.yaml and addons.yaml.
set -euo pipefail
folder=$1 job=$2 version=$3
shift 3

on() { # NODE COMMAND...
  { cat "${0%/*}/node.sh" && printf '%q ' "${@:2}" && echo '</dev/null'; } | ssh -F "$folder/ssh_config" "$1" bash -s
}

at_once() { # FUNCTION NODE...
  local node started=()
  for node in "${@:2}"; do
    "$1" "$node" &
    started+=($!)
  done
  for node in "${started[@]}"; do wait "$node"; done
}

# A request may fail while a control plane restarts, or before a node has registered. A person would type it again.
patiently() {
  local deadline=$((SECONDS + 300))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.3
  done
}

prepare() { on "$1" prepare "$version"; }

join() { # NODE [FLAG...]
  local command
  read -ra command <"$folder/join"
  on "$1" "${command[@]}" "${@:2}"
}

join_worker() {
  join "$1"
  patiently kubectl label node "$1" keelyard/ingress=true
}

create() {
  local count=${CONTROL_PLANES:-3}
  local planes=("${@:1:count}") workers=("${@:count+1}") key joining node
  at_once prepare "$@"
  key=$(on "$1" init "$(<"$folder/kubeadm.yaml")" | sed -n 's/.*--certificate-key \([0-9a-f]*\).*/\1/p')
  on "$1" kubeadm token create --print-join-command >"$folder/join"
  on "$1" cat /etc/kubernetes/admin.conf >"$KUBECONFIG"
  kubectl apply -f "$folder/addons.yaml"
  at_once join_worker "${workers[@]}" &
  joining=$!
  for node in "${planes[@]:1}"; do join "$node" --control-plane --certificate-key "$key"; done
  wait $joining
}

add-worker() {
  prepare "$1"
  join_worker "$1"
}

runs_version() { [ "$(kubectl get node "$1" --no-headers | awk '{print $2, $5}')" = "Ready,SchedulingDisabled v$version" ]; }

upgrade() {
  local node words=(apply "v$version" --yes)
  for node; do
    patiently on "$node" upgrade_kubeadm "$version" "${words[@]}"
    patiently kubectl drain "$node" --ignore-daemonsets
    on "$node" upgrade_kubelet "$version"
    patiently runs_version "$node"
    patiently kubectl uncordon "$node"
    words=(node)
  done
}

"$job" "$@"
