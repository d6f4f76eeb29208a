# Confirms the gateway's reboot.

has_address() { [ -n "$(ip -o address show to "$ADDRESS/32")" ]; }

confirm_reboot
# sshd answers before the private card is there, and until then no node can be reached.
log_phase "waiting for its private card" "See journalctl -u keelyard-address."
retry 240 has_address
[ ! -e "$STATE/bin/failover" ] || retry 60 "$STATE/bin/failover" wait
[ -z "$REBOOT" ] || put "$STATE/rebooted" "$REBOOT"
