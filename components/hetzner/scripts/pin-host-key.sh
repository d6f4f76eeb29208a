# The first login, under the host key from the user data. It installs the lasting one.

offers_key() { ssh-keyscan -T 3 -t ed25519 127.0.0.1 2>/dev/null | grep -qF "$PUBLIC_KEY"; }

wait_for_cloud_init
log_phase "installing its host key"
put /etc/cloud/cloud.cfg.d/99-keelyard.cfg "ssh_deletekeys: false"
put /etc/ssh/ssh_host_ed25519_key "$PRIVATE_KEY" 600
put /etc/ssh/ssh_host_ed25519_key.pub "$PUBLIC_KEY"
systemctl try-reload-or-restart ssh
retry 30 offers_key
