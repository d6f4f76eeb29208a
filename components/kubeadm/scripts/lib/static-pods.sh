# Gives the control plane's components new manifests, and puts the old ones back if one doesn't come up.

MANIFESTS=/etc/kubernetes/manifests STAGED=$WORK/manifests SAVED=$STATE/rollback

# A new container proves nothing, as the old manifest's pod may restart. A pod says when the kubelet read its manifest.
has_new_pod() { # NAME [WHEN ITS MANIFEST CHANGED, IN NANOSECONDS]
  [ -n "${2:-}" ] || return 0
  local pod
  pod=$(crictl pods --latest --namespace kube-system --label tier=control-plane --label "component=$1" -o json) &&
    [[ $pod =~ \"kubernetes\.io/config\.seen\":\ *\"([^\"]+) ]] && (($(date -d "${BASH_REMATCH[1]}" +%s%N) >= $2))
}

component_healthy() { # NAME [WHEN ITS MANIFEST CHANGED]
  local url
  has_new_pod "$@" && [ -n "$(crictl ps -q --state running --name "^$1\$")" ] || return 1
  case $1 in
  etcd) url=http://127.0.0.1:2381/readyz ;;
  kube-apiserver) url=https://$ADDRESS:6443/readyz ;;
  kube-controller-manager) url=https://127.0.0.1:10257/healthz ;;
  kube-scheduler) url=https://127.0.0.1:10259/healthz ;;
  esac
  curl -fsk --max-time 2 -o /dev/null "$url"
}

# A container that has died twice will not get better by waiting.
came_up_or_crashed() { # NAME WHEN_ITS_MANIFEST_CHANGED SINCE
  has_new_pod "$1" "$2" || return 1
  component_healthy "$1" && OUTCOME=up && return
  local attempt
  attempt=$(crictl ps -a --latest --name "^$1\$" -o json | tr -d ' \n')
  [[ $attempt == *CONTAINER_EXITED* && $attempt =~ \"attempt\":[1-9] && $attempt =~ \"createdAt\":\"([0-9]{10}) ]] &&
    ((BASH_REMATCH[1] > $3))
}

# kubeadm writes only to the folder that the kubelet watches, so it is shown another one there.
stage_manifests() {
  log_phase "making the control plane's manifests" "Correct the stack file. Nothing was restarted."
  mkdir -p "$STAGED"
  # shellcheck disable=SC2016
  unshare --mount bash -ec 'mount --bind "$1" "$2"
    kubeadm init phase etcd local --config "$3"
    kubeadm init phase control-plane all --config "$3"' - "$STAGED" "$MANIFESTS" "$WORK/cluster.yaml"
  # A late patch of one minor may bring a newer etcd than an early one of the next. As in kubeadm, it never goes back.
  local newest
  newest=$(sed -n 's/^ *image: //p' "$MANIFESTS/etcd.yaml" "$STAGED/etcd.yaml" | sort -V | tail -n 1)
  sed -i "s|^\( *image:\) .*|\1 $newest|" "$STAGED/etcd.yaml"
}

stop_containers() { crictl ps -q --name "^($1)\$" | xargs -r -n 1 -P 0 crictl stop --timeout 30; }

# An API server that outlives its etcd keeps its clients waiting. The kubelet is one, and would start no etcd for 35 s.
stop_control_plane() {
  log_phase "stopping the control plane"
  ON_FAILURE=(put_back_kubelet)
  systemctl stop kubelet
  stop_containers 'kube-(apiserver|controller-manager|scheduler)'
  stop_containers etcd
  crictl pods -q --label tier=control-plane --state ready | xargs -r crictl stopp
  while_stopped
}

install_manifest() { # FOLDER NAME
  cp "$1/$2.yaml" "$MANIFESTS/.new" # the kubelet skips a name with a dot first
  chmod 600 "$MANIFESTS/.new"
  sync "$MANIFESTS/.new"
  mv "$MANIFESTS/.new" "$MANIFESTS/$2.yaml"
  keep_copy "$MANIFESTS/$2.yaml"
}

put_back_manifests() {
  local saved name
  for saved in "$SAVED"/*.yaml; do
    name=${saved##*/}
    [ ! -s "$saved" ] || install_manifest "$SAVED" "${name%.yaml}"
  done
  rm -r "$SAVED"
  [ ! -e "$OLD_KUBELET" ] || put_back_kubelet
}

roll_back() { # THE COMPONENT THAT FAILED
  local said
  said=$(component_log "$1" || true)
  put_back_manifests
  { retry 240 component_healthy "$1" && retry 120 component_healthy kube-apiserver; } ||
    fail "$1 did not start, nor again as it was before:"$'\n'"$said"
  fail "$1 did not start with the new settings, so this node has its old ones again, and no later node" \
    "was touched. Correct the stack file. It said:"$'\n'"$said"
}

recover_interrupted_swap() {
  [ -d "$SAVED" ] || return 0
  log_phase "starting what an earlier run left stopped"
  systemctl start kubelet
  retry 30 kubelet_healthy || put_back_kubelet
  if retry 90 component_healthy etcd; then rm -f "$SAVED/etcd.yaml"; fi
  retry 60 component_healthy kube-apiserver || put_back_manifests
}

swap_manifests() { # NAME... with etcd first
  local name OUTCOME
  local -A changed=()
  mkdir -p "$SAVED"
  for name; do
    # One that is saved already is from a run that was cut short.
    [ -s "$SAVED/$name.yaml" ] || { cp "$MANIFESTS/$name.yaml" "$SAVED" && sync "$SAVED/$name.yaml"; }
    cmp -s "$STAGED/$name.yaml" "$MANIFESTS/$name.yaml" || changed[$name]=$(date +%s%N)
  done
  [ "$1" != etcd ] || stop_control_plane
  for name; do install_manifest "$STAGED" "$name"; done
  [ "$1" != etcd ] || restart_kubelet
  ON_FAILURE=()
  for name; do
    log_phase "waiting for $name"
    OUTCOME=down
    retry 180 came_up_or_crashed "$name" "${changed[$name]:-}" "$(date +%s)" || true
    [ "$OUTCOME" = up ] || roll_back "$name"
    # A newer etcd that has run may have changed its data for good.
    [ "$name" != etcd ] || rm "$SAVED/etcd.yaml"
  done
  rm -r "$SAVED"
}
