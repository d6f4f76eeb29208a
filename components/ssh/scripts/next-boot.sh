# Finds what would break a machine at its next boot, or at the kubelet's next start. These checks change nothing.
# Each fault is a sentence that says what was found, and then what to do.

faults=()
KUBELET_DROP_IN=/etc/kubernetes/keelyard/kubelet.d/50-keelyard.conf
LOOPBACK='^nameserver[[:space:]]+(127\.|0\.0\.0\.0|::1?([[:space:]]|$))'

stop_at_faults() { # LAST SENTENCE
  ((${#faults[@]} == 0)) || fail "$(printf -- '- %s\n' "${faults[@]}")"$'\n'"$1"
}

SWAP_UNITS=('*.swap' zramswap.service dphys-swapfile.service)

list_units() { systemctl list-unit-files --no-legend --full "$@" || true; } # it fails if there is none

# `check_next_boot` lists all the units that it needs in one call, as each costs more than most checks.
has_state() { # UNIT PATTERN, FOR WHAT is-enabled SAYS
  if [ -n "${UNIT_FILES+listed}" ]; then
    [[ $'\n'${UNIT_FILES:-} =~ $'\n'"$1"(\.service)?\ +($2)([[:space:]]|$) ]]
  else
    [[ $(systemctl is-enabled "$1" 2>/dev/null) =~ ^($2)$ ]]
  fi
}

is_masked() { has_state "$1" 'masked|masked-runtime'; } # UNIT

is_enabled() { has_state "$1" enabled; } # UNIT

runs_only_until_boot() { has_state "$1" 'disabled|masked' && systemctl -q is-active "$1"; } # UNIT

# In the order of a boot: by name, and of two with one name only the first.
files_read_at_boot() { # FOLDER, SUCH AS sysctl.d
  local file
  for file in {/etc,/run,/usr/local/lib,/usr/lib}/"$1"/*.conf; do
    [ ! -e "$file" ] || printf '%s\t%s\n' "${file##*/}" "$file"
  done | sort -s -u -t $'\t' -k 1,1 | cut -f 2
}

has_ufw_on() { [ -e /etc/ufw/ufw.conf ] && grep -sq '^ENABLED=yes' /etc/ufw/ufw.conf; }

check_sysctls() {
  local files wanted pattern last file line value
  mapfile -t files < <(
    files_read_at_boot sysctl.d
    ! has_ufw_on || sed -n 's/^IPT_SYSCTL=//p' /etc/default/ufw # ufw applies its own after systemd
  )
  for wanted in "${SYSCTLS[@]}"; do
    pattern=${wanted%%=*}
    [ "$pattern" != net.ipv4.ip_forward ] || pattern="($pattern|net.ipv4.conf.(all|[*]).forwarding)"
    last=$(grep -sHnE "^\s*-?$pattern\s*=" /dev/null "${files[@]}") || [ -n "$last" ] || continue
    IFS=: read -r file line value <<<"${last##*$'\n'}"
    $PREPARED || [[ ${file##*/} > 99-keelyard.conf ]] || continue
    [ "$(tr -d ' \t\r' <<<"${value#*=}")" = "$(tr -d ' \t' <<<"${wanted#*=}")" ] ||
      faults+=("Line $line of $(realpath "$file") would undo $wanted at the next boot. Remove that line.")
  done
}

is_built_in() { [ "$(modinfo -n "$1" 2>/dev/null)" = "(builtin)" ]; } # MODULE

# systemd skips a blacklisted module at boot, although modprobe loads it now.
check_modules() { # MODULE...
  local files module name file line
  mapfile -t files < <(files_read_at_boot modprobe.d)
  for module; do
    name=${module//[-_]/[-_]}
    while IFS=: read -r file line _; do
      is_built_in "$module" || faults+=("Line $line of $file keeps the kernel module $module from loading. Remove that line.")
    done < <(grep -sHnE "^\s*(blacklist\s+$name\s*\$|install\s+$name\s+\S*/(false|true))" /dev/null "${files[@]}")
    [[ ! $(</proc/cmdline) =~ (modprobe\.|module_)blacklist=([^[:space:]]*,)?$name(,|[[:space:]]|$) ]] || is_built_in "$module" ||
      faults+=("The kernel's command line keeps the module $module from loading. Take it out of the blacklist there, and reboot.")
  done
}

OR_ALLOW_SWAP="or set the pool's kubelet.failSwapOn to false."

has_swap_on() { [[ $(</proc/swaps) == *$'\n'* ]]; } # it has a heading

check_swap_in_use() {
  ! has_swap_on || faults+=("It has swap on, and the kubelet would not start. Run swapoff -a and take it out of /etc/fstab, $OR_ALLOW_SWAP")
}

check_swap() {
  local device unit state
  check_swap_in_use
  if has_swap_on || is_masked swap.target; then return; fi
  for device in $(findmnt --fstab --evaluate -n -t swap -O nonoauto -o SOURCE || true); do
    [ ! -e "$device" ] || is_masked "$(systemd-escape --path --suffix=swap "$device")" ||
      faults+=("/etc/fstab turns swap on at the next boot ($device), and the kubelet would not start. Take it out, $OR_ALLOW_SWAP")
  done
  # Such as zram, or a partition that systemd finds by its type. A unit made from fstab outlives its line there.
  while read -r unit state _; do
    [[ $unit == *swap* && $unit != swap.target && $state == @(enabled|generated) ]] || continue
    [[ $(systemctl show -P SourcePath "$unit") == */fstab ]] ||
      faults+=("$unit turns swap on at the next boot, and the kubelet would not start. Run systemctl mask '$unit', $OR_ALLOW_SWAP")
  done <<<"${UNIT_FILES-$(list_units "${SWAP_UNITS[@]}")}"
}

# A boot that misses such a disk ends in the emergency shell, with no SSH.
check_mounts() {
  local device folder
  while read -r device folder; do
    printf -v device %b "$device"
    printf -v folder %b "$folder"
    [[ $device == @(/dev/|UUID=|LABEL=|PARTUUID=|PARTLABEL=)* ]] || continue
    [ -e "$(findfs "$device" 2>/dev/null)" ] || mountpoint -q "$folder" ||
      faults+=("/etc/fstab needs $device for $folder, which is missing, so the next boot would stop. Remove that line, or give it nofail.")
  done < <(findmnt --fstab -rn -t noswap -O nonofail,nonoauto,no_netdev,nox-systemd.automount -o SOURCE,TARGET)
}

check_sshd() {
  local said
  systemctl -q is-active ssh.service || return 0
  said=$(sshd -t 2>&1) ||
    faults+=("sshd would not start again. Fix its settings, until sshd -t passes. It said: $(head -n 1 <<<"$said" | tr -d '\r')")
  ! runs_only_until_boot ssh.service || is_enabled ssh.socket ||
    faults+=("sshd would not start at the next boot. Run systemctl enable ssh.")
}

check_nameservers() { # THE RESOLVER FILE THAT PODS GET, IF ANY
  [[ -z $1 || -n $(grep -s '^nameserver' "$1" | grep -vE "$LOOPBACK" || true) ]] ||
    faults+=("$1 has no nameserver that a pod can reach: on loopback, CoreDNS would ask itself. Add one, such as the router, or name a file that has one in the pool's kubelet.resolvConf.")
}

check_services() {
  local unit firewalls=(firewalld nftables netfilter-persistent)
  ! runs_only_until_boot systemd-resolved ||
    faults+=("systemd-resolved would not start at the next boot, and pods get their nameservers from it. Run systemctl enable systemd-resolved.")
  # `ufw enable` loads the rules itself, and leaves its unit inactive until the next boot.
  ! has_ufw_on || [[ $(ufw status 2>/dev/null || true) != "Status: inactive"* ]] || firewalls+=(ufw)
  for unit in "${firewalls[@]}"; do
    ! is_enabled "$unit" || [ "$(systemctl show -P ActiveState "$unit")" != inactive ] ||
      faults+=("The firewall $unit is stopped, but would start at the next boot with rules that nothing has tried. Start it, or disable it.")
  done
}

# The kubelet reads every file there whose name doesn't start with a dot. Of two for one pod it takes the last
# (kubernetes: `extractFromDir` in pkg/kubelet/config/file.go).
check_manifests() {
  local file pod
  for file in /etc/kubernetes/manifests/*; do
    pod=$(grep -sm 1 -xE '  name: (etcd|kube-(apiserver|controller-manager|scheduler))' "$file") || continue
    pod=${pod##* }
    [ "${file##*/}" = "$pod.yaml" ] || ! grep -qx '  namespace: kube-system' "$file" ||
      faults+=("$file is a second manifest of $pod, which the kubelet may run in place of $pod.yaml. Move it out of that folder.")
  done
}

# Those that an admin may have written, and not the package's own.
unit_files() { # NAME
  local file
  for file in {/etc,/run,/usr/local/lib}/systemd/system/"$1".service{,.d/*.conf}; do [ ! -f "$file" ] || echo "$file"; done
}

kubelet_flag_files() {
  echo /etc/default/kubelet
  echo /var/lib/kubelet/kubeadm-flags.env
  unit_files kubelet
}

# A flag wins over the setting of the same name, as --max-pods does over maxPods. Feature gates are merged.
check_kubelet_flags() { # SETTINGS, AS JSON WITH ONE ON EACH LINE
  local file flag value setting
  for file in $(kubelet_flag_files); do
    [[ -r $file && $(<"$file") == *--* ]] || continue
    while IFS='=' read -r flag value; do
      [[ $flag != --feature-gates && ${1,,} == *"\"${flag//-/}"* ]] || continue
      setting=$(grep -m 1 -ioE "^ \"${flag//-/}(Percent)?\":[^,]*" <<<"$1") || continue
      setting=${setting//[\" ]/}
      [[ -n ${setting#*:} && ${setting#*:} == "${value:-true}" ]] ||
        faults+=("$file gives the kubelet $flag, which overrides the stack file's ${setting%%:*}. Remove that flag.")
    done < <(grep -sv '^\s*#' "$file" | grep -oE -e "--[a-z-]+([= ][^-\"' ][^\"' ]*)?" | tr ' ' =)
  done
}

kubelet_allows_swap() {
  local files
  mapfile -t files < <(kubelet_flag_files)
  grep -sqE '^[^#]*(failSwapOn"?: *|--fail-swap-on=)false' "$KUBELET_DROP_IN" /var/lib/kubelet/config.yaml "${files[@]}"
}

# For a machine that is set up. It knows itself what it needs, so this takes no data.
check_next_boot() {
  local PREPARED=false SYSCTLS=() modules=()
  [ ! -e /etc/sysctl.d/99-keelyard.conf ] || mapfile -t SYSCTLS < <(grep '^[a-z].*=' /etc/sysctl.d/99-keelyard.conf)
  [ ! -e /etc/modules-load.d/keelyard.conf ] || mapfile -t modules < <(grep '^\w' /etc/modules-load.d/keelyard.conf)
  [ ! -e /etc/cni/net.d/10-flannel.conflist ] || modules+=(vxlan)
  local UNIT_FILES
  UNIT_FILES=$(list_units ssh.socket {ssh,systemd-resolved,firewalld,nftables,netfilter-persistent,ufw}.service swap.target "${SWAP_UNITS[@]}")
  check_sysctls
  check_modules "${modules[@]}"
  check_mounts
  check_sshd
  check_services
  [ -e "$KUBELET_DROP_IN" ] || return 0 # a gateway
  check_manifests
  kubelet_allows_swap || check_swap
}

# Before a step restarts the kubelet or the control plane of a member.
check_restart() {
  log_phase "checking what the kubelet would start"
  check_manifests
  ${SWAP_ALLOWED:-false} || [[ ${KUBELET_SETTINGS:-} == *'"failSwapOn": false'* ]] || kubelet_allows_swap || check_swap_in_use
  stop_at_faults "Nothing on it was restarted. Then run pulumi up again."
}
