# A jump host's key. This runs as the login user, without the prelude, as that user may have no sudo.
cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub
