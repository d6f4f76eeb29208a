# The files that kubeadm and the kubelet read.

export CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET

put_files() { # PATH TEXT PATH TEXT ...
  while (($#)); do
    put "$1" "$2" 600
    shift 2
  done
}

# kubeadm would copy the first node's choice of resolver file to all.
kubelet_settings() {
  local resolver=/etc/resolv.conf
  ! systemctl -q is-active systemd-resolved || resolver=/run/systemd/resolve/resolv.conf
  [ ! -e "$STATE/pod-resolv.conf" ] || resolver=$STATE/pod-resolv.conf
  printf '{"resolvConf": "%s",%s' "$resolver" "${KUBELET_SETTINGS#\{}"
}

KUBELET_FILE=/etc/kubernetes/keelyard/kubelet.d/50-keelyard.conf
SHUTDOWN_FILE=${KUBELET_FILE%/*}/40-shutdown.conf SHUTDOWN_SECONDS=45

# The kubelet may refuse a mix of two sources' periods, and refuses any while the feature is off.
has_own_shutdown_settings() {
  local file own='shutdownGracePeriod\w*"?: *"?[0-9hm]*[1-9]|(GracefulNodeShutdown|AllBeta)"?[:=] *false'
  [[ $KUBELET_SETTINGS != *'"shutdownGracePeriod'* ]] || return 0
  for file in "${KUBELET_FILE%/*}"/*.conf /var/lib/kubelet/{config.yaml,kubeadm-flags.env} /etc/default/kubelet; do
    if [ "$file" != "$SHUTDOWN_FILE" ] && grep -sqE "$own" "$file"; then return 0; fi
  done
  return 1
}

# They have a file of their own, as a change to the other restarts the kubelet. A member takes them at its next start.
write_shutdown_defaults() {
  if has_own_shutdown_settings; then
    remove "$SHUTDOWN_FILE"
    return
  fi
  put "$SHUTDOWN_FILE" "apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
shutdownGracePeriod: ${SHUTDOWN_SECONDS}s
shutdownGracePeriodCriticalPods: 15s
shutdownGracePeriodByPodPriority: []" 600
}

# In seconds. It fails on a system without logind.
shutdown_delay_limit() {
  [[ $(busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager InhibitDelayMaxUSec) =~ ^t\ ([0-9]+)$ ]] &&
    echo $((BASH_REMATCH[1] / 1000000))
}

allows_shutdown_delay() { (($(shutdown_delay_limit) >= $1)); } # SECONDS

# The kubelet would raise logind's limit in 99-kubelet.conf, which loses to the 30 s in unattended-upgrades' file. It may
# then delay no shutdown at all (kubernetes: `start` in pkg/kubelet/nodeshutdown/nodeshutdown_manager_linux.go).
allow_shutdown_delay() {
  local limit needed=$((OWN_SHUTDOWN_SECONDS > SHUTDOWN_SECONDS ? OWN_SHUTDOWN_SECONDS : SHUTDOWN_SECONDS))
  [ -w /etc/systemd ] && limit=$(shutdown_delay_limit) || return 0
  put /etc/systemd/logind.conf.d/zz-keelyard.conf "[Login]"$'\n'"InhibitDelayMaxSec=$((limit > needed ? limit : needed))"
  ((limit < needed)) || return 0
  systemctl kill -s HUP systemd-logind
  retry 5 allows_shutdown_delay "$needed" || true # `keelyard status` tells of a later file that overrides it
}

write_kubelet_settings() {
  put "$KUBELET_FILE" "$(kubelet_settings)" 600
  write_shutdown_defaults
  # The kubelet looks for logins in its own folder, which `kubeadm reset` empties.
  [ ! -e "$CONFIG/registries.json" ] || ln -sf "$CONFIG/registries.json" /var/lib/kubelet/config.json
}

# `kubeadm reset` empties the manifests' folder, where the user may have pods too, such as a balancer for the API.
set_own_pods_aside() {
  local file ours='(etcd|kube-(apiserver|controller-manager|scheduler))'
  mkdir -p "$STATE/own-pods"
  for file in /etc/kubernetes/manifests/*; do
    [[ -f $file && ! ${file##*/} =~ ^$ours\.yaml$ ]] || continue
    grep -qxE "  name: $ours" "$file" || mv "$file" "$STATE/own-pods"
  done
}

put_own_pods_back() {
  local file
  for file in "$STATE"/own-pods/*; do [ ! -e "$file" ] || mv "$file" /etc/kubernetes/manifests/; done
}

# Not `kubeadm reset` on its own: it would also try to leave etcd, and only warn if it can't.
wipe() {
  log_phase "clearing what an earlier try left"
  rm -rf "$STATE"/{member,retired,rollback,old-kubelet} "$COPIES/etc/kubernetes"
  set_own_pods_aside
  kubeadm reset --force --cri-socket "$CRI_SOCKET" --skip-phases preflight,remove-etcd-member
  put_own_pods_back
  rm -rf /var/lib/etcd/member /run/flannel /var/lib/cni/networks/cbr0
  ip link delete cni0 || true
  ip link delete flannel.1 || true
}

start_afresh() {
  [ ! -e "$STATE/tried" ] || wipe
  log_phase "writing its keys and settings"
  put "$STATE/tried" "$CLUSTER_ID"
  rm -f "$STATE/new-logins"
  put_files "${SECRET_FILES[@]}" "${FILES[@]}"
  allow_shutdown_delay
  write_kubelet_settings
  put "$CONFIG/kubeadm.yaml" "$KUBEADM_CONFIG" 600
}

# Of what kubeadm wrote, and what an earlier release wrote without one.
keep_first_copies() {
  local file
  for file in /etc/kubernetes/manifests/{etcd,kube-{apiserver,controller-manager,scheduler}}.yaml \
    "$CONFIG"/{kubeadm.yaml,api/*} "$KUBELET_FILE"; do
    [[ ! -f $file || -e $COPIES$file ]] || keep_copy "$file"
  done
}

record_membership() {
  keep_first_copies
  put "$STATE/version" "$VERSION"
  put "$STATE/rebooted" "$REBOOT"
  put "$STATE/restores" "$RESTORES"
  put "$STATE/applied/kubelet" "$KUBELET_SETTINGS"
  put "$STATE/applied/control-plane" "$CONTROL_PLANE_DIGEST"
  put "$STATE/applied/etcd" "$ETCD_DIGEST"
  put "$STATE/applied/names" "$NAMES_DIGEST"
  put "$STATE/member" "$CLUSTER_ID"
}

component_log() {
  crictl logs --tail 4 "$(crictl ps -aq --name "^$1\$" | head -n 1)" 2>&1 | cut -c -300 | sed 's/^/  | /'
}

keeps_crashing() { [[ $(crictl ps -a --latest --name "^$1\$" -o json | tr -d ' \n') =~ \"attempt\":[2-9].*CONTAINER_EXITED ]]; }

# kubeadm would wait four minutes for a component that keeps crashing, and then not say why it does.
# An API server also ends while its etcd is still catching up, so it gets 45 s more once that serves.
run_kubeadm() {
  local process name etcd_has_served=0
  kubeadm "$@" &
  process=$!
  while $CONTROL_PLANE && ! timeout 5 tail --pid "$process" -s 0.1 -f /dev/null; do
    ! curl -fs --max-time 1 -o /dev/null http://127.0.0.1:2381/readyz || ((++etcd_has_served))
    [ -n "$(crictl ps -q --state exited)" ] || continue
    for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
      keeps_crashing "$name" || continue
      [ "$name" != kube-apiserver ] || ((etcd_has_served > 8)) || continue
      kill "$process" || true
      fail "$name has ended three times as it started. If that is for a setting, correct the stack file, and run" \
        "pulumi up again. It said:"$'\n'"$(component_log "$name")"
    done
  done
  wait "$process"
}

# kubeadm makes a token whether it is wanted or not. Nodes join with certificates instead.
kubeadm_init() { # [KUBEADM FLAG...]
  log_phase "running kubeadm init" "See journalctl -u kubelet and crictl ps -a, and check that the node reaches $ENDPOINT."
  put "$WORK/init.yaml" "$INIT_CONFIG"
  run_kubeadm init --config "$WORK/init.yaml" --skip-token-print --skip-phases show-join-command "$@"
  kube delete secrets -n kube-system --field-selector type=bootstrap.kubernetes.io/token
}

# Joining control planes and upgrades read the settings from the cluster.
upload_settings() {
  $OWNS_CLUSTER || return 0
  log_phase "saving kubeadm's settings in the cluster"
  put "$WORK/cluster.yaml" "$KUBEADM_CONFIG"
  retry 60 kubeadm init phase upload-config kubeadm --config "$WORK/cluster.yaml" --kubeconfig "$KUBECONFIG"
}
