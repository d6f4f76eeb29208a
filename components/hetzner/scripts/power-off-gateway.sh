# shellcheck shell=bash
step_aside
start_reboot poweroff
