# On a control plane that has new keys for backups. The result is why its older snapshots are not under them, if so.

log_phase "moving its older snapshots under the new keys"
flock /run/keelyard-backup.lock "$STATE/bin/copy-snapshots" take-in >&3 || true
if $BACKUPS; then
  log_phase "taking a snapshot under the new keys" "Fix the backup first: run $STATE/bin/backup on the node."
  "$STATE/bin/backup" scheduled
fi
