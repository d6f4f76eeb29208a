# shellcheck shell=bash
# What keeps a node in order while nobody runs Pulumi. None of it restarts anything of Kubernetes.

schedule() { # NAME "PROGRAM ARGUMENTS" TIMER_LINE...
  put_unit "keelyard-$1.service" "[Service]" Type=oneshot "ExecStart=$STATE/bin/$2"
  put_unit "keelyard-$1.timer" "[Timer]" "${@:3}" "[Install]" WantedBy=timers.target
  keep_running "keelyard-$1.timer"
}

set_up_backups() {
  need_program restic restic
  doing "setting up backups" "Check backup.s3: its address, bucket and keys."
  put "$STATE/s3-ca.crt" "$S3_CA"
  put_program backup "$BACKUP_PROGRAM"
  # Each new password costs seconds of key derivation, so this is done once for each place.
  if ! holds "$STATE/applied/repositories" "$BACKUP_PLACES"; then
    "$STATE/bin/backup" create-repositories
    put "$STATE/applied/repositories" "$BACKUP_PLACES"
  fi
  if $BACKUPS; then
    schedule backup "backup scheduled" "OnActiveSec=$((BACKUP_SECONDS < 600 ? BACKUP_SECONDS : 600))" \
      "OnUnitInactiveSec=$BACKUP_SECONDS" AccuracySec=1
  else
    remove_unit keelyard-backup.timer
  fi
}

take_turn upkeep
authorize_admins
if ! $PREPARED; then
  refuse_passwords
  schedule_security_updates
fi
if $CONTROL_PLANE; then
  put_program renew-certificates "$RENEW_PROGRAM"
  schedule renew-certificates renew-certificates OnCalendar=daily RandomizedDelaySec=20h Persistent=true
  set_up_backups
fi
