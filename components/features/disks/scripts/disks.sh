# Mounts the data disks before the runtime and the kubelet, and grows them. Only a disk that is blank is ever formatted.

MOUNTED=$STATE/mounts

unit_of() { systemd-escape --path --suffix=mount "$1"; }

# A SCSI disk tells its new size only when it is asked. Hetzner's GB is a GiB.
has_size() { # DEVICE GIB
  local rescan
  [ -b "$1" ] || return 1
  rescan=/sys/class/block/$(basename "$(realpath "$1")")/device/rescan
  [ ! -e "$rescan" ] || echo 1 >"$rescan"
  (($(blockdev --getsize64 "$1") >= $2 << 30))
}

# A raw disk's user may leave no signature that blkid knows, so both ends must be zero too.
is_blank() { # DEVICE
  local status=0 ends=$((16 << 20))
  blkid -p "$1" || status=$?
  ((status == 2)) && cmp -s -n $ends "$1" /dev/zero && cmp -s -n $ends -i $(($(blockdev --getsize64 "$1") - ends)):0 "$1" /dev/zero
}

mount_disk() { # DEVICE FOLDER
  local unit type
  unit=$(unit_of "$2")
  log_phase "checking $1 and $2"
  [ "$UNITS" = /etc/systemd/system ] || fail "/etc is read-only, so nothing can make the kubelet wait for $2. Leave" \
    "the disk raw, and mount it in the template."
  need_program mkfs.ext4 e2fsprogs
  if [ "$(findmnt -n -o SOURCE --mountpoint "$2")" != "$(realpath "$1")" ]; then
    ! mountpoint -q "$2" && [ -z "$(ls -A "$2" 2>/dev/null)" ] ||
      fail "$2 holds files or another mount, which the disk would hide. Move them away, or choose another mount."
    if is_blank "$1"; then
      log_phase "formatting $1"
      mkfs.ext4 -q -m 0 "$1"
    fi
  fi
  type=$(blkid -p -o value -s TYPE "$1" || true)
  [[ $type == ext4 || $type == xfs ]] || fail "$1 holds ${type:-data with no file system}, so it was neither formatted" \
    "nor mounted at $2. Leave it raw. Or, if you are sure that you don't need what it holds, run mkfs.ext4 on it."
  log_phase "mounting $2" "See journalctl -u '$unit'."
  put "$MOUNTED/$unit" "$1 $2"
  put_unit "$unit" "[Unit]" "Before=kubelet.service containerd.service crio.service" "[Mount]" "What=$1" "Where=$2" \
    "Type=$type" Options=noatime "[Install]" WantedBy=multi-user.target RequiredBy=kubelet.service
  systemctl -q enable --now "$unit"
  put "$STATE/wanted/$unit" "$1"
  log_phase "growing the file system at $2"
  if [ "$type" = ext4 ]; then resize2fs "$1"; else need_program xfs_growfs xfsprogs && xfs_growfs "$2"; fi
}

is_wanted() { # DEVICE FOLDER
  local index
  for index in "${!DEVICES[@]}"; do [ "${DEVICES[index]} ${MOUNTS[index]}" != "$1 $2" ] || return 0; done
  return 1
}

# A pod's own view of the folder keeps the disk in use, and doesn't make umount fail.
unmount_others() {
  local record device folder
  for record in "$MOUNTED"/*; do
    [ -e "$record" ] || continue
    read -r device folder <"$record"
    ! is_wanted "$device" "$folder" || continue
    log_phase "unmounting $folder" "Stop what uses it. No disk was detached."
    [ ! -b "$device" ] || ! is_used_by_a_pod "$device" "$folder" ||
      fail "A pod still uses $folder. Remove that pod first, or put the disk back in the stack file."
    systemctl -q disable "${record##*/}" || true # first, or the kubelet would stop with it
    remove_unit "${record##*/}"
    rm "$record"
  done
}

# A pod that mounts the whole host, as node-exporter does, sees the disk too. That is no use of it.
is_used_by_a_pod() { # DEVICE FOLDER
  local number
  number=$(<"/sys/class/block/$(basename "$(realpath "$1")")/dev")
  [ -n "$(cat /proc/[0-9]*/mountinfo 2>/dev/null | awk -v disk="$number" -v folder="$2" '$3 == disk && !($4 == "/" && substr($5, length($5) - length(folder) + 1) == folder)')" ] ||
    grep -qsF -e "\"source\":\"$2\"" -e "\"source\":\"$2/" /run/containerd/io.containerd.runtime.v2.task/*/*/config.json \
      /run/containers/storage/overlay-containers/*/userdata/config.json
}

lock disks
unmount_others
for index in "${!DEVICES[@]}"; do
  log_phase "waiting for ${DEVICES[index]}, with ${GIBIBYTES[index]} GiB" \
    "Check that it is attached. A VM with no disk hotplug sees it only after it is stopped and started."
  retry 90 has_size "${DEVICES[index]}" "${GIBIBYTES[index]}"
  [ -z "${MOUNTS[index]}" ] || mount_disk "${DEVICES[index]}" "${MOUNTS[index]}"
done
