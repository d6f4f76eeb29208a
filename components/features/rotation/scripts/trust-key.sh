# Admits each of NEW_KEYS where one of OLD_KEYS is, and with its options, such as from=.

add_line() { # FILE LINE
  write_key_file "$1" "$([ ! -s "$1" ] || printf '%s\n' "$(<"$1")" && echo "$2")"
}

trust_key() { # KEY
  local file old line lines
  for file in "${files[@]}"; do [ -z "$(lines_of_key "$file" "$1")" ] || return 0; done
  for file in "${files[@]}"; do
    for old in "${OLD_KEYS[@]}"; do
      lines=$(lines_of_key "$file" "$old")
      [ -n "$lines" ] || continue
      add_line "$file" "$(while read -r line; do echo "${line%%"$old"*}$1 keelyard"; done <<<"$lines")"
      return
    done
  done
  # With no file to write, its owner may have added the key. The next login shows that.
  ((${#files[@]} == 0)) || add_line "${files[0]}" "$1 keelyard"
}

lock upkeep
log_phase "admitting the new SSH key"
mapfile -t files < <(key_files "$LOGIN_USER")
for key in "${NEW_KEYS[@]}"; do trust_key "$key"; done
