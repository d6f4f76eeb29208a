# Runs today's programs/copy-snapshots.sh on a control plane, whichever release set that machine up.

copy_snapshots() { # ARGUMENT...
  put "$STATE/copies.key" "$COPIES_PRIVATE_KEY" 600
  put "$WORK/copy-snapshots" "$COPY_PROGRAM" 600
  flock /run/keelyard-backup.lock bash -euo pipefail "$WORK/copy-snapshots" "$@" 3>&- 4>&-
}
