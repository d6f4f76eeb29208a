# shellcheck shell=bash
# The first step of a restore. It changes nothing, so a wrong name costs nothing.

doing "fetching the snapshot $SNAPSHOT"
umask 077
"$STATE/bin/backup" fetch "$SNAPSHOT" "$STATE/restore.db" ||
  fail "Neither this node nor backup.s3 has it. Set restore.snapshot to one of the newest:"$'\n'"$("$STATE/bin/backup" list | tail -n 10 | sed 's/^/  /')"
