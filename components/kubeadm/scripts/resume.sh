# After a reboot: waits until the node is healthy, and lets pods back.

confirm_reboot
log_phase "waiting for the node to be Ready after its reboot" "See journalctl -b -u kubelet. No later node was touched."
retry 300 reported_since_boot
log_phase "waiting for etcd" "See crictl ps -a. No later node was touched."
! $CONTROL_PLANE || retry 180 curl -fs --max-time 2 -o /dev/null http://127.0.0.1:2381/readyz
return_to_service
[ -n "$REBOOT" ] || exit 0
put "$STATE/rebooted" "$REBOOT"
rm -f "$STATE/rebooting"
