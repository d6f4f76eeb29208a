# Runs on a control plane, and carries snapshots to and from holder.sh on other machines. Its caller has the backup lock.
# A holder is not trusted. It gets a signed manifest of each copy, and only what that lists, byte for byte, is taken back.
# Most functions run where `set -e` is off, so they chain their parts.

export RESTIC_PASSWORD RESTIC_CACHE_DIR=/var/lib/keelyard/restic-cache
state=/var/lib/keelyard
own=$state/backups$SUFFIX key=$state/copies.key arrived=$state/arrived-copy superseded=$state/superseded-copies
umask 077
work=$(mktemp -d /run/keelyard.XXXXXX)

clean_up() {
  local socket
  for socket in "$work"/master-*; do [ ! -S "$socket" ] || ssh -F /dev/null -S "$socket" -O exit any 2>/dev/null || true; done
  rm -rf "$work" "$arrived"
}

write_ssh_settings() {
  local number
  printf %s "$KNOWN_HOSTS" >"$work/known_hosts"
  printf 'keelyard %s\n' "${PUBLIC_KEYS[@]}" >"$work/signers"
  printf '%s\n' "$SSH_CONFIG" "Host *" "IdentityFile $key" "IdentitiesOnly yes" "IdentityAgent none" \
    "UserKnownHostsFile $work/known_hosts" "GlobalKnownHostsFile /dev/null" "UpdateHostKeys no" "BatchMode yes" \
    "ConnectTimeout 5" "ServerAliveInterval 5" "ServerAliveCountMax 4" "LogLevel ERROR" \
    "ControlMaster auto" "ControlPersist 30" >"$work/ssh_config"
  for number in "${!EARLIER_LOGINS[@]}"; do
    echo "${EARLIER_LOGINS[number]}" >"$work/key-$number"
    echo "IdentityFile $work/key-$number" >>"$work/ssh_config"
  done
}

# Each holder has a time limit, so a slow one keeps nothing from the next.
turn_to() { # HOLDER
  holder=$1 deadline=$((SECONDS + PATIENCE))
  : >"$work/reason"
}

give_up() { echo "$*" >"$work/reason" && return 1; }

reason() { echo "$holder: $({ grep . "$work/reason" || echo "It gave no answer."; } | tail -n 1 | tr -cd '[:print:]' | cut -c -300)"; }

reach_holder() {
  local seconds=$((deadline - SECONDS))
  ((seconds > 0)) || return 1
  if [ "$holder" = "$NODE" ]; then
    "$state/bin/holder"
  else
    timeout -k 5 "$seconds" ssh -T -F "$work/ssh_config" -S "$work/master-%C" "$holder" holder
  fi
}

skip_greeting() {
  local line
  while IFS= read -r line; do [ "$line" != keelyard:answer ] || return 0; done
  return 1
}

# Neither the answer nor the holder's errors can fill this machine's disk or memory.
ask() { # "REQUEST" [MOST BYTES IN THE ANSWER] [FILE TO SEND]
  local most=${2:-20000000}
  { { echo "$1" && cat "${3:-/dev/null}"; } | reach_holder 2>&1 >&5 | tail -c 1000 >"$work/said"; } 5>&1 |
    head -c $((most + 65536)) | { skip_greeting && head -c "$most"; } && return 0
  [ ! -s "$work/said" ] || cp "$work/said" "$work/reason"
  return 1
}

vault() { timeout 1500 restic --quiet --repo "$@" 2>"$work/reason"; } # REPOSITORY ARGUMENT...

sum_of() { sha256sum <"$1" | cut -d' ' -f1; }

# A machine that is made anew under the same name has another repository, so it never overwrites the old one's copy.
name_of() { [ ! -e "$1/config" ] || echo "${NODE}_$(sum_of "$1/config" | cut -c -16)"; } # REPOSITORY

own_name() { name_of "$own"; }

own_snapshots() { snapshots_in "$own"; }

snapshots_in() { vault "$1" snapshots --no-lock --json | { grep -oE '"tags":\["[^"]+' || true; } | cut -d'"' -f4; }

# restic names each file but its config by its SHA-256.
write_manifest() {
  {
    echo "copy $(own_name)" && own_snapshots | sed 's/^/snapshot /' &&
      echo "file config $(stat -c %s "$own/config") $(sum_of "$own/config")" &&
      find "$own" -type f -printf 'file %P %s %f\n' | grep -E '^file (keys|index|snapshots|data/..)/[0-9a-f]{64} '
  } >"$work/own" || return 1
  ssh-keygen -Y sign -n keelyard-copy -f "$key" <"$work/own" >"$work/signature" 2>"$work/reason" &&
    cat "$work/own" "$work/signature" >"$work/own.signed"
}

# The holder's copy is whole at every moment: it deletes nothing until it has the new manifest and all that is in it.
mirror() {
  local copy file size sum signed=$work/own.signed
  copy=$(own_name)
  ask "files $copy" >"$work/there" || return 1
  while read -r _ file size sum; do
    grep -qxF "$file" "$work/there" || ask "put $copy $file $size $sum" 1000 "$own/$file" >/dev/null || return 1
  done < <(grep '^file ' "$work/own")
  ask "put $copy manifest $(stat -c %s "$signed") $(sum_of "$signed")" 1000 "$signed" >/dev/null && ask "tidy $copy" >/dev/null
}

# The copies of this machine's repositories under earlier keys, all of whose snapshots are in today's.
drop_superseded() {
  local copy
  [ -e $superseded ] || return 0
  while read -r copy; do ask "drop $copy" >/dev/null || true; done <$superseded
}

# Succeeds if any of them has all this machine's snapshots. If none has, it prints why.
send() { # HOLDER...
  local one reasons=() is_sent=false
  [ -e "$own/config" ] || return 0
  turn_to "$NODE"
  write_manifest || { reason && return 1; }
  for one; do
    turn_to "$one"
    if mirror; then drop_superseded && is_sent=true; else reasons+=("$(reason)"); fi
  done
  $is_sent || { echo "${reasons[*]:-No other machine can hold one.}" && return 1; }
}

# `keelyard status` reads the note. It is written first, in case this is cut short.
send_to_holders() {
  local note=$state/copy-error said
  if $HAS_BUCKET; then
    note=$work/note
    rm -f $state/copy-error
  fi
  echo "The copying was cut short." >"$note"
  said=$(send "${HOLDERS[@]}") || { echo "$said" | tee "$note" && return 1; }
  rm "$note"
}

read_manifest() { # COPY
  ask "get $1 manifest" >"$work/signed" || return 1
  sed '/^-----BEGIN SSH SIGNATURE/,$d' "$work/signed" >"$work/manifest"
  sed -n '/^-----BEGIN SSH SIGNATURE/,$p' "$work/signed" >"$work/signature"
  if ! ssh-keygen -Y verify -n keelyard-copy -I keelyard -f "$work/signers" -s "$work/signature" <"$work/manifest" &>/dev/null ||
    [ "$(head -n 1 "$work/manifest")" != "copy $1" ]; then
    give_up "No control plane of this cluster signed its copy $1."
  fi
}

download() { # COPY, WHOSE MANIFEST WAS READ
  local file size sum
  rm -rf $arrived
  mkdir -p $arrived/locks
  while read -r _ file size sum; do
    mkdir -p "$(dirname "$arrived/$file")"
    ask "get $1 $file" "$size" >"$arrived/$file" || return 1
    [ "$(sum_of "$arrived/$file")" = "$sum" ] || give_up "Its copy $1 is damaged, at $file." || return 1
  done < <(grep '^file ' "$work/manifest")
}

# A copy may be from before a rotation.
password_of_arrived() {
  local password
  for password in "${EARLIER_PASSWORDS[@]}"; do
    if RESTIC_PASSWORD=$password vault $arrived cat config --no-cache --no-lock >/dev/null; then echo "$password" && return; fi
  done
  echo "$RESTIC_PASSWORD"
}

list_copies() { ask copies 20000 | { grep -xE '[a-z0-9][-a-z0-9.]*_[0-9a-f]{16}' || true; }; }

fetch() { # SNAPSHOT FILE
  local one copies copy
  for one in "${SOURCES[@]}"; do
    turn_to "$one"
    copies=$(list_copies) || { reason && continue; }
    for copy in $copies; do
      read_manifest "$copy" || { reason && continue; }
      grep -qxF "snapshot $1" "$work/manifest" || continue
      download "$copy" &&
        RESTIC_PASSWORD=$(password_of_arrived) vault $arrived dump --no-cache --no-lock --tag "$1" latest /etcd.db >"$2" &&
        return 0
      reason
    done
  done
  return 1
}

# Ubuntu 22.04 has restic 0.12, and --from-repo came with 0.14.
merge() { # REPOSITORY PASSWORD
  local own_password=$RESTIC_PASSWORD
  [ -e "$own/config" ] || vault "$own" init >/dev/null || return 1
  if [[ $(restic copy --help) == *--from-repo* ]]; then
    RESTIC_FROM_PASSWORD=$2 vault "$own" copy --no-cache --from-repo "$1" >/dev/null
  else
    RESTIC_PASSWORD=$2 RESTIC_PASSWORD2=$own_password vault "$1" copy --no-cache --repo2 "$own" >/dev/null
  fi
}

merge_arrived() { touch $state/has-inherited && merge $arrived "$(password_of_arrived)"; }

# etcd is on this disk too. The margin is a holder's.
has_room_for() { # REPOSITORY
  local free all block size spare
  read -r free all block < <(stat -f -c '%a %b %S' $state)
  read -r size _ < <(du -sk "$1")
  spare=$((all * block * 16 / 100))
  ((spare < 10 << 30)) || spare=$((10 << 30))
  ((free * block - size * 1024 > spare)) || give_up "Its disk is too full: a second copy must leave $((spare >> 20)) MiB free."
}

# The old repository goes in one rename, and only once the new one is seen to have all its snapshots.
take_in() { # REPOSITORY PASSWORD
  has_room_for "$1" && RESTIC_PASSWORD=$2 vault "$1" unlock >/dev/null && merge "$1" "$2" &&
    RESTIC_PASSWORD=$2 snapshots_in "$1" >"$work/earlier" && own_snapshots >"$work/names" || return 1
  [ -z "$(comm -23 <(sort -u "$work/earlier") <(sort -u "$work/names"))" ] ||
    give_up "restic did not take every snapshot from $1." || return 1
  name_of "$1" >>$superseded && rm -rf $arrived && sync -f "$own" && mv "$1" $arrived && rm -rf $arrived
}

# After a rotation, moves this machine's snapshots under the new keys, where they are pruned as before.
take_in_earlier() {
  local number repository status=0
  for number in "${!EARLIER_SUFFIXES[@]}"; do
    repository=$state/backups${EARLIER_SUFFIXES[number]}
    [ -e "$repository/config" ] || continue
    turn_to "$repository"
    take_in "$repository" "${EARLIER_PASSWORDS[number]}" || { reason && status=1; }
  done
  return $status
}

has_all_in_manifest() {
  [ -e "$own/config" ] && own_snapshots >"$work/names" || return 1
  [ -z "$(comm -23 <(sed -n 's/^snapshot //p' "$work/manifest" | sort -u) <(sort -u "$work/names"))" ]
}

take_over() { # COPY
  read_manifest "$1" || return 1
  has_all_in_manifest && return 0
  download "$1" && merge_arrived || return 1
  has_all_in_manifest || give_up "restic did not take every snapshot from its copy $1."
}

is_among() { # COPY PATTERN...
  local pattern
  # shellcheck disable=SC2053 # it is a pattern
  for pattern in "${@:2}"; do [[ $1 != $pattern ]] || return 0; done
  return 1
}

# Takes the snapshots of control planes that are gone into this one's repository, where they are pruned like its own.
# Their old copies go only once the holders have this repository. It prints what it could not do.
inherit() { # PATTERN OF A COPY THAT A CONTROL PLANE STILL KEEPS UP...
  local one copies copy taken=()
  for one in "${SOURCES[@]}"; do
    turn_to "$one"
    copies=$(list_copies) || { reason && continue; }
    for copy in $copies; do
      ! is_among "$copy" "$(own_name)" "$@" || continue
      if take_over "$copy"; then taken+=("$one $copy"); else echo "Not taken from $(reason)"; fi
    done
  done
  ((${#taken[@]})) || return 0
  if ((${#HOLDERS[@]})); then send_to_holders || return 0; else send_to_holders >/dev/null || true; fi
  for one in "${taken[@]}"; do
    turn_to "${one% *}"
    ask "drop ${one#* }" >/dev/null || reason
  done
}

# After the holders have changed. Those that are none any more would keep a copy that is never pruned.
move_copies() {
  local one
  send_to_holders && [ -e "$own/config" ] || return 0
  for one in "${SOURCES[@]}"; do
    turn_to "$one"
    is_among "$one" "${HOLDERS[@]}" || { ask "drop $(own_name)" >/dev/null && drop_superseded; } || true
  done
}

trap clean_up EXIT
write_ssh_settings
case ${1:-} in
send | move) take_in_earlier >/dev/null || true ;;&
send) send_to_holders ;;
move) move_copies ;;
take-in) take_in_earlier ;;
hand-over) take_in_earlier && send "$2" ;;
name) own_name ;;
inherit) inherit "${@:2}" ;;
fetch) fetch "$2" "$3" ;;
*) echo "usage: copy-snapshots send" >&2 && exit 2 ;;
esac
