# Replaces the host key that the stack has made. Open connections stay.

offers_key() { ssh-keyscan -T 3 -t ed25519 127.0.0.1 2>/dev/null | grep -qF "$PUBLIC_KEY"; }

lock upkeep
log_phase "installing its new host key"
file=/etc/ssh/ssh_host_ed25519_key
file_equals $file.pub "$PUBLIC_KEY" || remove $file.pub # sshd must never find two halves that don't match
put $file "$PRIVATE_KEY" 600
put $file.pub "$PUBLIC_KEY"
sync /etc/ssh
systemctl try-reload-or-restart ssh
retry 30 offers_key
