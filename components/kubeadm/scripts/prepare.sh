# Makes a machine ready to join. On a member it only downloads: `upgrade-node` makes the changes, one node at a time.

check_new_machine() {
  log_phase "checking the system"
  check_past
  stop_at_faults "Nothing was installed. Fix the machine, and the template that it came from, and run pulumi up again."
}

check_upgrade() {
  log_phase "checking the system"
  check_cgroups
  check_sources
  stop_at_faults "It was not upgraded."
  check_restart
}

# Offline, the packages' scripts don't reload systemd five times, nor start a runtime that has no settings yet.
install_at_once() { # PACKAGE...
  local tools=()
  # This saves `upkeep` a run of apt. But all wait for the node that founds the cluster, so its own runs beside kubeadm.
  if ! $FOUNDS; then
    ! $SECURITY_UPDATES || [ -n "$(installed_version unattended-upgrades)" ] || tools+=(unattended-upgrades)
    ! $CONTROL_PLANE || has restic || tools+=(restic)
  fi
  SYSTEMD_OFFLINE=1 install_packages --allow-downgrades "${tools[@]}" "$@"
  systemctl daemon-reload
  [ "${tools[0]:-}" != unattended-upgrades ] || systemctl start --no-block unattended-upgrades || true # it may be masked
}

install_node() {
  configure_kernel
  if ! has_version kubeadm || ! has_version kubelet || [ ! -e "$STATE/applied/runtime" ]; then
    need_packages ca-certificates curl
    refresh_packages
    add_kubernetes_repository
    add_runtime_repository
    install_at_once iptables "${RUNTIME_PACKAGES[@]}" "${REMOVALS[@]}" "${KUBERNETES_PACKAGES[@]}"
    hold "${RUNTIME_PACKAGES[@]}" "${KUBERNETES_PACKAGES[@]}"
  fi
  configure_runtime
  systemctl -q enable --no-reload kubelet
}

# Otherwise the kubelet would pull the add-ons' images in turn, and only once it has joined. Nothing waits for this.
pull_ahead() {
  local image
  for image in "${IMAGES[@]}"; do timeout 600 crictl pull "$image" 3>&- 4>&- 9>&- & done
}

lock node
# A control plane that a restore has halted is no member, but keeps its version.
if [[ ! -e $STATE/member && ! -e $STATE/version ]]; then
  check_new_machine
  configure_resolver
fi
if $PREPARED; then
  check_template
  pull_node_images kubeadm
elif [ ! -e "$STATE/member" ]; then
  install_node
  pull_node_images kubeadm
elif ! file_equals "$STATE/version" "$VERSION"; then
  check_upgrade
  download_version
fi
[ -e "$STATE/member" ] || $FOUNDS || pull_ahead
