# Keelyard's own programs and systemd units on a machine.
# Where /etc is read-only they go to /run, and the template's keelyard.service puts them back at each boot.

UNITS=/etc/systemd/system
[ -w "$UNITS" ] || UNITS=/run/systemd/system

put_program() { # NAME TEXT
  put "$STATE/bin/$1" "$(printf '#!%s\nset -euo pipefail\nexport LC_ALL=C HOME=/root PATH=%q\n%s' "$(command -v bash)" "$PATH" "$2")" 700
}

put_unit() { # NAME LINE...
  local name=$1 text is_new=true
  shift
  text=$(printf '%s\n' "$@")
  ! file_equals "$UNITS/$name" "$text" || { put "$UNITS/$name" "$text" && return; } # which only keeps its copy
  [ ! -e "$UNITS/$name" ] || is_new=false
  put "$UNITS/$name" "$text"
  if [ "$UNITS" = /run/systemd/system ]; then
    systemctl -q is-enabled keelyard.service ||
      fail "/etc is read-only, so the template needs a keelyard.service that runs $STATE/bin/boot. See docs/prepared.md."
    put "$STATE/units/$name" "$text"
    put_program boot "cp $STATE/units/* $UNITS; systemctl daemon-reload; cd $STATE/wanted; systemctl start --no-block *"
  fi
  # A reload is slow, and systemd finds a new unit without. But it remembers one that had failed when it was removed.
  if ! $is_new || systemctl -q is-failed "$name"; then systemctl daemon-reload; fi
}

# Restarts the unit only if it, or what it depends on, has changed since its last start.
keep_running() { # UNIT [FILE...]
  local wanted
  wanted=$(cat "$UNITS/$1" "${@:2}" | sha256sum)
  if [ "$UNITS" = /etc/systemd/system ] && ! systemctl -q is-enabled "$1"; then systemctl -q enable --no-reload "$1"; fi
  if file_equals "$STATE/wanted/$1" "$wanted"; then systemctl start "$1"; else systemctl restart "$1"; fi
  put "$STATE/wanted/$1" "$wanted"
}

remove_unit() {
  [ -e "$UNITS/$1" ] || return 0
  systemctl stop "$1"
  [ "$UNITS" != /etc/systemd/system ] || systemctl -q disable --no-reload "$1"
  remove "$UNITS/$1"
  rm -f "$STATE/units/$1" "$STATE/wanted/$1"
  systemctl daemon-reload
}
