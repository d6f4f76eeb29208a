# shellcheck shell=bash
# Changes the settings of a running control plane, and puts the old ones back if it doesn't come up.

MANIFESTS=/etc/kubernetes/manifests

# Each start of a component has a container of its own.
running_container() { crictl --runtime-endpoint "$CRI_SOCKET" ps -q --state running --name "^$1\$"; }

component_healthy() { # NAME [THE CONTAINER THAT MUST BE GONE]
  local container url
  container=$(running_container "$1") && [[ -n $container && $container != *"${2:-none}"* ]] || return 1
  case $1 in
  etcd) url=http://127.0.0.1:2381/readyz ;;
  kube-apiserver) url=https://$ADDRESS:6443/readyz ;;
  kube-controller-manager) url=https://127.0.0.1:10257/healthz ;;
  kube-scheduler) url=https://127.0.0.1:10259/healthz ;;
  esac
  curl -fsk --max-time 2 -o /dev/null "$url"
}

# A new kubelet may restart every static pod some seconds after it has reported Ready, and gives no sign of that before.
has_held_steady() {
  local now
  now="$(running_container etcd) $(running_container kube-apiserver)"
  if [ "$now" != "${STEADY:-}" ] || ! component_healthy etcd || ! component_healthy kube-apiserver; then
    STEADY=$now STEADY_SINCE=$SECONDS
  fi
  ((SECONDS - STEADY_SINCE >= 12))
}

component_log() {
  local container
  container=$(crictl --runtime-endpoint "$CRI_SOCKET" ps -aq --name "^$1\$" | head -n 1)
  crictl --runtime-endpoint "$CRI_SOCKET" logs --tail 4 "$container" 2>&1 | cut -c -300 | sed 's/^/  | /'
}

# A container that has died twice will not get better by waiting.
came_up_or_crashed() { # NAME OLD_CONTAINER SINCE
  component_healthy "$1" "$2" && OUTCOME=up && return
  local attempt
  attempt=$(crictl --runtime-endpoint "$CRI_SOCKET" ps -a --latest --name "^$1\$" -o json | tr -d ' \n')
  [[ $attempt == *CONTAINER_EXITED* && $attempt != *"${2:-none}"* && $attempt =~ \"attempt\":[1-9] && $attempt =~ \"createdAt\":\"([0-9]{10}) ]] &&
    ((BASH_REMATCH[1] > $3))
}

replace_manifest() { # NAME KUBEADM_PHASE...
  local name=$1 manifest=$MANIFESTS/$1.yaml saved=$STATE/rollback/$1.yaml before since said OUTCOME=down
  shift
  doing "applying the new settings to $name"
  mkdir -p "${saved%/*}"
  [ -e "$saved" ] || cp "$manifest" "$saved" # one that is there already is from a run that was cut short
  before=$(running_container "$name") since=$(date +%s)
  cp "$manifest" "$WORK/previous"
  kubeadm init phase "$@" --config "$WORK/cluster.yaml"
  ! cmp -s "$manifest" "$WORK/previous" || before=
  retry 180 came_up_or_crashed "$name" "$before" "$since" || true
  if [ "$OUTCOME" != up ]; then
    said=$(component_log "$name" || true)
    mv "$saved" "$manifest"
    rm -f "$STATE/applied/control-plane" "$STATE/applied/etcd"
    retry 240 component_healthy "$name" || fail "$name did not start, nor again with its old settings:"$'\n'"$said"
    fail "$name did not start with the new settings, so this node has its old ones again, and no later node" \
      "was touched. Correct the stack file. It said:"$'\n'"$said"
  fi
  rm "$saved"
}

reissue_api_certificate() {
  doing "issuing the API's certificate for its new names"
  mkdir "$WORK/pki"
  cp /etc/kubernetes/pki/ca.{crt,key} "$WORK/pki"
  sed "s|\"certificatesDir\": \"[^\"]*\"|\"certificatesDir\": \"$WORK/pki\"|" "$WORK/cluster.yaml" >"$WORK/names.yaml"
  kubeadm init phase certs apiserver --config "$WORK/names.yaml"
  cp "$WORK"/pki/apiserver.{key,crt} /etc/kubernetes/pki # the API server notices, with no restart
  put "$STATE/applied/names" "$NAMES_DIGEST"
}

reconfigure_control_plane() {
  put "$WORK/cluster.yaml" "$KUBEADM_CONFIG"
  holds "$STATE/applied/names" "$NAMES_DIGEST" || reissue_api_certificate
  if ! holds "$STATE/applied/etcd" "$ETCD_DIGEST"; then
    require_healthy_etcd "$NODE"
    move_leader_from "$ADDRESS"
    replace_manifest etcd etcd local
    retry 120 component_healthy kube-apiserver
    put "$STATE/applied/etcd" "$ETCD_DIGEST"
  fi
  if ! holds "$STATE/applied/control-plane" "$CONTROL_PLANE_DIGEST"; then
    put_files "${FILES[@]}"
    local part
    for part in apiserver controller-manager scheduler; do replace_manifest "kube-$part" control-plane "$part"; done
    put "$STATE/applied/control-plane" "$CONTROL_PLANE_DIGEST"
  fi
  if ! holds "$CONFIG/kubeadm.yaml" "$KUBEADM_CONFIG"; then
    upload_settings
    put "$CONFIG/kubeadm.yaml" "$KUBEADM_CONFIG" 600
  fi
}
