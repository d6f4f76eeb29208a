# Edits the login user's key files, and leaves the lines of all other keys as they are.

LOGIN_USER=${SUDO_USER:-root}

# Prints the lines that admit the key. Those of ssh.authorizedKeys don't count, as they go when the file drops them.
lines_of_key() { # FILE KEY
  grep -sF -- "$2" "$1" | grep -vE '^\s*#| keelyard-admin$' || true
}

write_key_file() { # FILE TEXT
  local draft=$1.keelyard~
  [ -d "${1%/*}" ] || install -d -m 700 -o "$LOGIN_USER" "${1%/*}"
  rm -f "$draft"
  if [ -e "$1" ]; then cp -p "$1" "$draft"; else install -m 600 -o "$LOGIN_USER" /dev/null "$draft"; fi
  printf '%s\n' "$2" >"$draft"
  sync "$draft"
  mv "$draft" "$1"
  sync "${1%/*}"
}
