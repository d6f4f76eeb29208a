# shellcheck shell=bash
# Drains a member and starts its reboot.

take_turn node
is_member && needs_reboot || exit 0
! $CONTROL_PLANE || require_healthy_etcd "$NODE"
drain_self
! $CONTROL_PLANE || move_leader_from "$ADDRESS"
start_reboot
