# shellcheck shell=bash
# Founds the cluster, unless there is one or has ever been one.

take_turn node
doing "looking for a live cluster"
if $FOUNDED || is_member; then exit 0; fi
# After a failed try of its own, this node is what answers.
if [ ! -e "$STATE/tried" ] && api_answers; then exit 0; fi
[ ! -e "$STATE/joining" ] || exit 0
start_afresh
found_cluster
record_membership
