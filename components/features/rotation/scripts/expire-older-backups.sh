# Tells the programs `backup` and `volumes` that the bucket's backups under earlier keys may expire like any other.

log_phase "letting older backups expire"
put "$STATE/rotated-backups" "$SUFFIX"
