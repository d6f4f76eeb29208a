# Anyone on the machine can read its user data, so the host key in there goes as soon as the lasting one has worked.

if [ -e /etc/ssh/ssh_host_ecdsa_key ]; then
  log_phase "removing its first host key"
  rm -f /etc/ssh/ssh_host_ecdsa_key{,.pub}
fi
configure_sshd host-key "HostKey /etc/ssh/ssh_host_ed25519_key"
