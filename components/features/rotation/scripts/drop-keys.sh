# Shuts OLD_KEYS out. What it prints is a warning.

REVOKED=/etc/ssh/keelyard-revoked-keys

is_an_admins() { printf '%s\n' "${ADMIN_KEYS[@]}" | grep -xF -- "$1" >/dev/null; } # KEY

remove_key() { # FILE KEY
  local lines
  lines=$(grep -sF -- "$2" "$1" | grep -vE '^\s*#' || true)
  ! is_an_admins "$2" || lines=$(lines_of_key "$1" "$2")
  [ -z "$lines" ] || write_key_file "$1" "$(grep -vxF -- "$lines" "$1" || true)"
}

revoked_keys_file() { sshd_settings | sed -n 's/^revokedkeys //p'; }

# cloud-init keeps the key that the machine was made with. It adds that again whenever it takes a boot for a first one,
# as it does after any edit of a VM's cloud-init settings.
revoke() { # KEY...
  local file key
  file=$(revoked_keys_file)
  if [[ ${file:-none} == @(none|"$REVOKED") ]]; then
    [ -w /etc/ssh/sshd_config.d ] || return 0
    put $REVOKED "$(printf '%s\n' "$@")"
    sync /etc/ssh # sshd refuses every key while that file is missing
    configure_sshd revoked "RevokedKeys $REVOKED"
  elif [[ -w $file && ! -L $file ]]; then # the template's own list, and sshd reads only one
    for key; do
      if is_revoked "$key"; then
        continue
      elif is_binary_list "$file"; then
        ssh-keygen -q -k -u -f "$file" - <<<"$key"
      else
        printf '\n%s\n' "$key" >>"$file"
      fi
    done
  fi
}

is_binary_list() { [ "$(head -c 6 "$1")" = SSHKRL ]; } # FILE

is_revoked() { # KEY
  local file
  file=$(revoked_keys_file)
  [ -f "$file" ] || return 1
  is_binary_list "$file" || { grep -qF -- "$1" "$file" && return 0 || return 1; }
  echo "$1" >"$WORK/key.pub"
  ! ssh-keygen -Q -f "$file" "$WORK/key.pub"
}

# Only sshd's log says which key a session has logged in with. A process id may have served an earlier session too.
end_sessions() { # KEY
  local fingerprint pid title accepted
  fingerprint=$(ssh-keygen -lf - <<<"$1" | cut -d' ' -f2)
  while read -r pid title; do
    [[ $title != *"[listener]"* ]] || continue
    accepted=$(journalctl -q -b -o cat _PID="$pid" _UID=0 | grep '^Accepted ' | tail -n 1 || true)
    [[ $accepted == "Accepted publickey for $LOGIN_USER from "*" $fingerprint" ]] || continue
    echo "ending: $accepted"
    # shellcheck disable=SC2046 # one word for each process
    kill $(ps -o pid= --ppid "$pid") "$pid" || true
  done < <(ps -o pid=,args= -C sshd,sshd-session || true)
}

lock upkeep
log_phase "removing the old SSH key"
shut_out=()
for key in "${OLD_KEYS[@]}"; do
  while read -r file; do remove_key "$file" "$key"; done < <(key_files "$LOGIN_USER")
  if is_an_admins "$key"; then
    echo "The old SSH key still logs in, as ssh.authorizedKeys has it." >&3
  else
    shut_out+=("$key")
  fi
done
if $REVOKES && ((${#shut_out[@]})); then
  revoke "${shut_out[@]}"
  is_revoked "${shut_out[-1]}" ||
    echo "sshd's RevokedKeys can't be set, so cloud-init may add the old SSH key again. Name this node in maintenance.rebuild." >&3
fi
log_phase "ending the old SSH key's sessions"
for key in "${shut_out[@]}"; do end_sessions "$key"; done
