# Starts the gateway's reboot.

needs_reboot || exit 0
step_aside
start_reboot
