# Installs what joins autoscaled servers, on a control plane. Without SETTINGS, it removes that.

UNIT=keelyard-joiner.service JOINER=$STATE/bin/joiner_agent

lock upkeep
log_phase "setting up what joins autoscaled servers" "See journalctl -u $UNIT."
if [ -z "$SETTINGS" ]; then
  remove_unit $UNIT
  remove "$STATE/bin/joiner"
  remove "$STATE/joiner.conf"
  put_modules "$JOINER"
  exit 0
fi
if ! python3 -c 'import cryptography'; then
  ! $PREPARED || fail "An autoscaled pool needs python3 with cryptography here. Add them to the template."
  need_packages python3-cryptography
fi
need_program ssh openssh-client
put_modules "$JOINER" "${MODULES[@]}"
put "$STATE/joiner.conf" "$SETTINGS" 600
# /run is in memory, which keeps the servers' keys off the disk.
put_program joiner "cd $STATE/bin; TMPDIR=/run exec python3 -B -u -m joiner_agent \"\$1\" $STATE/joiner.conf"
log_phase "asking Hetzner for the cluster's network" "Check hcloud:token, and that this node reaches api.hetzner.cloud."
retry 20 "$STATE/bin/joiner" check
put_unit $UNIT "[Unit]" StartLimitIntervalSec=0 "[Service]" "ExecStart=$STATE/bin/joiner run" Restart=always RestartSec=2 \
  "[Install]" WantedBy=multi-user.target
keep_running $UNIT "$STATE/joiner.conf" "$JOINER"/*.py
