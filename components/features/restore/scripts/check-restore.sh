# Before any control plane stops for a restore, each one shows that it answers and has all that it will need.

lock node
! file_equals "$STATE/restores" "$RESTORES" || exit 0
log_phase "checking that $RUNTIME answers" "See journalctl -u ${RUNTIME//-/}. No control plane was stopped."
retry 30 runtime_answers
if $PREPARED || { has_version kubeadm && has_version kubelet; }; then
  pull_node_images kubeadm
else
  download_version # an upgrade was cut short, and the restore finishes it
fi
