# Installed on each machine that holds copies of snapshots. It is all that the control planes' key can run there.
# The request is the first line of its input. A copy is a restic repository, which this machine has no password for.

held=/var/lib/keelyard/held
umask 077
shopt -s nullglob

refuse() { echo "$*" >&2 && exit 1; }

list_files() { [ ! -d "$folder" ] || find "$folder" -type f -printf '%P\n'; }

# The kubelet evicts pods once 15% of its disk is left, and etcd needs room too.
require_room() { # BYTES
  local free all block spare
  read -r free all block < <(stat -f -c '%a %b %S' "${held%/*}")
  spare=$((all * block * 16 / 100))
  ((spare < 10 << 30)) || spare=$((10 << 30))
  ((free * block - $1 > spare)) || refuse "Its disk is too full: copies must leave $((spare >> 20)) MiB free."
}

receive() {
  [[ $size =~ ^[1-9][0-9]{0,11}$ ]] || refuse "That is no size."
  require_room "$size"
  mkdir -p "$(dirname "$folder/$file")"
  head -c "$size" >"$folder/arriving"
  [ "$(sha256sum <"$folder/arriving")" = "$sum  -" ] || refuse "$file arrived damaged."
  sync "$folder/arriving"
  mv "$folder/arriving" "$folder/$file"
}

# Deletes what the control plane has pruned.
tidy() {
  local extra
  [ -s "$folder/manifest" ] || refuse "It has no manifest."
  for extra in $(comm -23 <(list_files | sort) <(awk '$1 == "file" { print $2 }' "$folder/manifest" | sort)); do
    [ "$extra" = manifest ] || rm "$folder/$extra"
  done
}

read -r -n 600 verb copy file size sum || refuse "This key only carries copies of snapshots."
folder=$held/$copy
case $verb in
files | get | put | tidy | drop) [[ $copy =~ ^[a-z0-9][-a-z0-9.]*_[0-9a-f]{16}$ ]] || refuse "That is no copy's name." ;;&
get | put) [[ $file =~ ^(config|manifest|(keys|index|snapshots|data/[0-9a-f]{2})/[0-9a-f]{64})$ ]] || refuse "That is no file of a copy." ;;
esac

echo $'\nkeelyard:answer' # the login's shell may have printed a greeting
case $verb in
snapshots) for manifest in "$held"/*/manifest; do sed -n 's/^snapshot //p' "$manifest"; done ;;
copies) for folder in "$held"/*; do echo "${folder##*/}"; done ;;
files) list_files ;;
get) cat "$folder/$file" ;;
put) receive ;;
tidy) tidy ;;
drop) rm -rf "$folder" ;;
*) refuse "This key only carries copies of snapshots." ;;
esac
