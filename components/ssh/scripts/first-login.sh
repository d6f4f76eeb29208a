# A first login may be trusting the host key that it is shown, so it carries no secret. It prints the key to pin.

print_host_key() {
  log_phase "reading its host key"
  local kind
  for kind in ed25519 ecdsa; do
    [ -s "/etc/ssh/ssh_host_${kind}_key.pub" ] || continue
    cut -d' ' -f1,2 "/etc/ssh/ssh_host_${kind}_key.pub" >&3
    return
  done
  fail "It has no ed25519 or ECDSA host key, and no other kind can be pinned. Run ssh-keygen -A on it."
}

wait_for_cloud_init() {
  log_phase "waiting for cloud-init"
  [ ! -e /run/cloud-init/result.json ] || return 0 # its last act, and much quicker to see
  ! has cloud-init || timeout 480 cloud-init status --wait || echo "cloud-init reports errors"
}
