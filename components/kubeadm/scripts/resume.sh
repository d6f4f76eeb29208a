# shellcheck shell=bash
# After a reboot: waits until the node is healthy, and lets pods back.

# A Ready that was reported before the reboot proves nothing.
reported_since_boot() {
  kubelet_healthy && [ -e /run/flannel/subnet.env ] && is_ready "$NODE"
}

is_member && needs_reboot || exit 0
confirm_reboot
doing "waiting for the node to be Ready after its reboot" "See journalctl -b -u kubelet. No later node was touched."
retry 300 reported_since_boot
! $CONTROL_PLANE || require_healthy_etcd
return_to_service
put "$STATE/rebooted" "$REBOOT"
