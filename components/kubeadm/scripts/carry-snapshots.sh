# Makes one request of programs/copy-snapshots.sh. The result is what that printed.

log_phase "$DOING"
said=$(copy_snapshots "${REQUEST[@]}") || fail "$said"
echo "$said" >&3
