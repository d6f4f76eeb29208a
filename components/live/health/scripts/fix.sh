# Puts back what the last run applied on this machine. The program has chosen what.

put_back() { # FILE
  local aside=$STATE/before-repair/$WHEN$1 draft=${1%/*}/.keelyard~ # the kubelet skips a name with a dot first
  log_phase "putting back $1"
  mkdir -p "${1%/*}" "${aside%/*}"
  [ ! -e "$1" ] || cp -p "$1" "$aside"
  cp -p "$COPIES$1" "$draft"
  sync "$draft"
  mv "$draft" "$1"
}

set_sysctls() {
  local line modules=$COPIES/etc/modules-load.d/keelyard.conf
  log_phase "setting its sysctls"
  [ ! -e "$modules" ] || while read -r line; do modprobe "$line"; done <"$modules"
  for line in "${SYSCTLS[@]}"; do
    key=${line%%=*}
    printf '%s\n' "${line#*=}" >"/proc/sys/${key//.//}"
  done
}

WHEN=$(date -u +%Y%m%d-%H%M%S)
lock node
for file in "${FILES[@]}"; do put_back "$file"; done
((${#SYSCTLS[@]} == 0)) || set_sysctls
systemctl daemon-reload
for unit in "${UNITS[@]}"; do
  log_phase "starting $unit" "See journalctl -u $unit."
  [[ -e /run/systemd/system/$unit || $(systemctl is-enabled "$unit") != @(disabled|masked) ]] ||
    { systemctl -q unmask "$unit" && systemctl -q enable "$unit"; }
  systemctl reset-failed "$unit" || true
  systemctl start "$unit"
done
for unit in "${RESTARTS[@]}"; do
  log_phase "restarting $unit" "See journalctl -u $unit."
  systemctl try-reload-or-restart "$unit"
done
