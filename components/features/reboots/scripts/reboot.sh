lock node
put "$STATE/rebooting" "$REBOOT"
start_reboot
