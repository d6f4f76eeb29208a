# Runs kubeadm init, unless there is a cluster or has ever been one.

lock node
log_phase "looking for a live cluster"
if $INITIALIZED || is_member; then exit 0; fi
# After a failed try of its own, this node is what answers.
if [ ! -e "$STATE/tried" ] && api_answers; then exit 0; fi
[ ! -e "$STATE/joining" ] || exit 0
start_afresh
kubeadm_init
record_membership
