# Installs what signs and approves the certificates of Talos nodes, on a control plane.

UNIT=keelyard-talos-signer.service

has_libraries() { python3 -c 'import cryptography, grpc'; }
is_listening() { (: </dev/tcp/127.0.0.1/50001) 2>/dev/null; }

lock upkeep
log_phase "installing the signer for Talos nodes" "See journalctl -u $UNIT."
if ! has_libraries; then
  if $PREPARED || ! has apt-get; then
    fail "The signer needs python3 with grpcio and cryptography. Add them to the template: nothing is installed on it."
  fi
  need_packages python3-cryptography python3-grpcio
fi
# Talos checks the signer's certificate against the address that it has dialled.
names="$ENDPOINT_HOST $(ip -4 -oneline address show scope global | sed -E 's|.* inet ([0-9.]+).*|\1|' | tr '\n' ' ')"
put "$STATE/talos-signer.conf" "$SETTINGS" 600
put "$STATE/talos-signer-login.conf" "$CREDENTIAL" 600
put "$STATE/bin/talos-signer" "$PROGRAM" 700
put_unit $UNIT "[Unit]" StartLimitIntervalSec=0 "[Service]" \
  "ExecStart=$STATE/bin/talos-signer $STATE/talos-signer.conf $STATE/talos-signer-login.conf $names" \
  "Environment=PYTHONUNBUFFERED=1 \"PATH=$PATH\"" Restart=always RestartSec=2 "[Install]" WantedBy=multi-user.target
keep_running $UNIT "$STATE"/{bin/talos-signer,talos-signer.conf,talos-signer-login.conf}
retry 30 is_listening || fail "It doesn't listen on port 50001: $(journalctl -u $UNIT -n 3 -o cat)"
