# shellcheck shell=bash
# Confirms the gateway's reboot.

confirm_reboot
put "$STATE/rebooted" "$REBOOT"
