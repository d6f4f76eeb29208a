# Installs the program that backs up the volumes, with its timer. Without PROGRAM, it removes both.

AGENT=$STATE/bin/volume_agent

# It could go on writing for hours. `set-up` then makes the next one due.
stop_backup_under_earlier_keys() {
  [ -n "$SUFFIX" ] && ! file_equals "$STATE/applied/volume-keys" "$SUFFIX" || return 0
  [ ! -e "$UNITS/keelyard-volumes.service" ] || systemctl stop keelyard-volumes.service
  put "$STATE/applied/volume-keys" "$SUFFIX"
}

lock upkeep
log_phase "setting up backups of volumes"
if [ -z "$PROGRAM" ]; then
  remove_unit keelyard-volumes.timer
  remove_unit keelyard-volumes.service
  remove "$STATE/bin/volumes"
  put_modules "$AGENT"
  exit 0
fi
need_program python3 python3
need_program rclone rclone
put_modules "$AGENT" "${MODULES[@]}"
put_program volumes "$PROGRAM"
stop_backup_under_earlier_keys
log_phase "opening the volumes' place in the bucket" "Check backup.s3: its address, region and keys."
retry 30 "$STATE/bin/volumes" set-up
# The timer only asks whether a backup is due, as any control plane may have taken the last one.
put_unit keelyard-volumes.service "[Service]" Type=oneshot "ExecStart=$STATE/bin/volumes scheduled" Nice=10 TimeoutStartSec=26h
put_unit keelyard-volumes.timer "[Timer]" "OnActiveSec=$PAUSE" "OnUnitInactiveSec=$PAUSE" AccuracySec=1 "[Install]" WantedBy=timers.target
keep_running keelyard-volumes.timer
