# Restarts the kubelet with new settings or a new version, and goes back to the last that worked if it doesn't start.

OLD_KUBELET=$STATE/old-kubelet KUBELET_SAID=

kubelet_is_new() { [[ $(kubelet --version) == *"v$VERSION" ]]; }

# It answers a moment before its last checks, which some settings fail.
kubelet_stays_up() {
  local process
  process=$(systemctl show -P MainPID kubelet)
  [ "$process" != 0 ] && kubelet_healthy && ! timeout 2 tail --pid "$process" -s 0.2 -f /dev/null
}

keep_old_kubelet() {
  ! kubelet_is_new || return 0
  cp "$(command -v kubelet)" "$OLD_KUBELET~"
  sync "$OLD_KUBELET~"
  mv "$OLD_KUBELET~" "$OLD_KUBELET"
}

put_back_kubelet() {
  [ ! -e "$OLD_KUBELET" ] || mv "$OLD_KUBELET" "$(command -v kubelet)"
  KUBELET_SETTINGS=$(<"$STATE/applied/kubelet") write_kubelet_settings
  systemctl restart kubelet
}

# It doesn't fail by itself, as a stopped control plane must first come back.
restart_kubelet() {
  log_phase "restarting the kubelet"
  write_kubelet_settings
  systemctl daemon-reload
  systemctl restart kubelet
  ! retry 30 kubelet_stays_up || return 0
  KUBELET_SAID=$(journalctl -u kubelet -n 200 -o cat | grep -E '^E[0-9]|rror' | tail -n 2 | cut -c -400 || echo nothing)
  put_back_kubelet
}

confirm_kubelet() {
  log_phase "checking the restarted kubelet"
  [ -z "$KUBELET_SAID" ] || fail "The kubelet did not start with the new settings, so it has its old ones again," \
    "and no later node was touched. Correct the stack file. It said:"$'\n'"$KUBELET_SAID"
  log_phase "waiting for the node to be Ready" "See journalctl -u kubelet. No later node was touched."
  retry 180 is_ready "$NODE" "$VERSION"
  put "$STATE/applied/kubelet" "$KUBELET_SETTINGS"
  rm -f "$OLD_KUBELET" "$STATE/new-logins"
}
