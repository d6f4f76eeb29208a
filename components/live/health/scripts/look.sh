# Says what is amiss on this machine, one fact a line. It writes nothing, so it has no prelude and works on a full disk.

export LC_ALL=C CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin:/run/current-system/sw/bin
STATE=/var/lib/keelyard COPIES=/var/lib/keelyard/applied/files MANIFESTS=/etc/kubernetes/manifests
shopt -s nullglob globstar

fact() { printf '%s\t%s\t%s\n' "$1" "$2" "${3:-}"; }

age() { # NAME FILE
  local changed
  ! changed=$(stat -c %Y "$2" 2>/dev/null) || fact has "$1" $((EPOCHSECONDS - changed))
}

look_at_marks() {
  local file
  for file in "$STATE"/{member,rollback,retired} /run/reboot-required; do [ ! -e "$file" ] || fact has "${file##*/}"; done
  for file in /run/keelyard-{node,upkeep}.lock; do [ ! -e "$file" ] || flock -ns "$file" true || fact has lock; done
  [ ! -s /run/keelyard-failover-error ] || fact has failover-error "$(head -n 1 /run/keelyard-failover-error)"
  [ ! -e "$STATE/rules.nft" ] || nft list table inet keelyard >/dev/null 2>&1 || fact has no-rules
}

# Two calls for all units, unless one is amiss.
look_at_units() {
  local index states units=("$STATE"/wanted/*) running=()
  if [ -e "$STATE/member" ]; then units+=(kubelet.service "${RUNTIME//-/}.service"); fi
  units=("${units[@]##*/}")
  ((${#units[@]})) || return 0
  mapfile -t states < <(systemctl is-active "${units[@]}")
  for index in "${!units[@]}"; do
    if [[ ${states[index]:-} != @(active|reloading|refreshing) ]]; then
      fact unit "${units[index]}" "is not running"
    elif [ ! -e "/run/systemd/system/${units[index]}" ]; then
      running+=("${units[index]}")
    fi
  done
  ((${#running[@]})) && [[ $(systemctl is-enabled "${running[@]}" 2>&1) =~ disabled|Failed ]] || return 0
  for index in "${!running[@]}"; do
    [ "$(systemctl is-enabled "${running[index]}" 2>&1)" != disabled ] || fact unit "${running[index]}" "would not start at the next boot"
  done
}

flags_in() { sed -n 's/^ *- *["'\'']\?--//p' "$1" | sort; }

# A flag's value may be a secret, so only its name is told.
look_at_files() {
  local copy file
  for copy in "$COPIES"/**; do
    file=${copy#"$COPIES"}
    if [[ ! -f $copy || $copy == *~ ]]; then
      continue
    elif [ ! -f "$file" ]; then
      fact file "$file" missing
    elif [ "$(<"$file")" != "$(<"$copy")" ]; then
      fact file "$file" changed
      [[ $file != "$MANIFESTS"/* ]] || fact flags "$file" "$(comm -23 <(flags_in "$file") <(flags_in "$copy") | cut -d= -f1 | tr '\n' ' ')"
    fi
  done
}

# kube-proxy sets some of conntrack's itself, each time it starts.
look_at_sysctls() {
  local key value
  [ -e $STATE/applied/sysctls ] || return 0
  while IFS='=' read -r key value; do
    [[ $key != *conntrack_@(max|tcp_timeout_established|tcp_timeout_close_wait) ]] || continue
    { [ "$(<"/proc/sys/${key//.//}")" = "$value" ]; } 2>/dev/null || fact sysctl "$key" "$value"
  done <$STATE/applied/sysctls
}

# It tells the first one, and never a key that is in the same file.
certificate() { # NAME TEXT
  local body=''
  [[ ! $2 =~ BEGIN\ CERTIFICATE-----([^-]*) ]] || body=${BASH_REMATCH[1]}
  fact certificate "$1" "${body//[[:space:]]/}"
}

value_in() { grep -oE "^[^#]*$2\"?: *[\"']?[^\"', }]+" "$1" | sed -nE "1s/.*$2\"?: *[\"']?//p"; } # KUBECONFIG KEY

look_at_certificates() {
  local file held named renewed=/var/lib/kubelet/pki/kubelet-client-current.pem
  for file in /etc/kubernetes/pki/{,etcd/}*.crt /var/lib/kubelet/pki/kubelet.crt "$renewed"; do
    [ ! -e "$file" ] || certificate "$file" "$(<"$file")"
  done
  for file in /etc/kubernetes/{kubelet,admin,controller-manager,scheduler}.conf; do
    [ -e "$file" ] || continue
    $CONTROL_PLANE || [ "${file##*/}" = kubelet.conf ] || continue # on a worker, the others are copies that nothing uses
    held=$(value_in "$file" client-certificate-data)
    if [ -n "$held" ]; then
      certificate "$file" "$(base64 -di <<<"$held")"
      continue
    fi
    named=$(value_in "$file" client-certificate)
    [[ $named == /* ]] || named=${file%/*}/$named
    [[ ! -f $named || $named -ef $renewed ]] || certificate "$file" "$(<"$named")"
  done
}

tell_of_failing() { # COMPONENT
  local container
  container=$(timeout 1 crictl ps -aq --name "^$1\$" 2>/dev/null | head -n 1)
  fact failing "$1" "$([ -z "$container" ] || timeout 1 crictl logs --tail 3 "$container" 2>&1 | cut -c -300 | tr '\t\n' ' \t')"
}

# One curl asks all four, as it takes longer to start than they take to answer.
look_at_components() {
  local name answers targets=()
  local -A urls=([etcd]=http://127.0.0.1:2381/readyz [kube-apiserver]=https://127.0.0.1:6443/readyz
    [kube-controller-manager]=https://127.0.0.1:10257/healthz [kube-scheduler]=https://127.0.0.1:10259/healthz)
  for name in "${!urls[@]}"; do targets+=(-o /dev/null "${urls[$name]}"); done
  answers=$(curl -sk --parallel --parallel-immediate --max-time 1.5 -w '%{url_effective} %{http_code}\n' "${targets[@]}" 2>/dev/null)
  for name in "${!urls[@]}"; do
    [[ $answers == *"${urls[$name]} 200"* ]] || tell_of_failing "$name" &
  done
  wait
}

look_at_control_plane() {
  local file since=$STATE/last-backup
  look_at_components &
  [ ! -e $MANIFESTS/etcd.yaml ] || fact has quota "$(flags_in $MANIFESTS/etcd.yaml | sed -n 's/^quota-backend-bytes=//p' | tail -n 1)"
  for file in "$STATE"/{last-backup,backup-error,heartbeat-error,in-bucket}; do [ ! -e "$file" ] || fact has "${file##*/}" "$(head -n 1 "$file")"; done
  # A backup that is at work has yet to send its copies.
  if [ ! -e /run/keelyard-backup.lock ] || flock -ns /run/keelyard-backup.lock true; then
    [ ! -e $STATE/copy-error ] || fact has copy-error "$(head -n 1 $STATE/copy-error)"
  else
    age backup-at-work /run/keelyard-backup.began
  fi
  [ -e $since ] || since=$STATE/wanted/keelyard-backup.timer
  age backup-age $since
}

SPACE='%b %f %a %S %c %d'

look_at_disks() {
  local record folder folders=(/ /var/lib /var/log /var/lib/{etcd,kubelet,containerd,containers,local-path})
  for record in "$STATE"/mounts/*; do read -r _ folder <"$record" && folders+=("$folder"); done
  stat -f -c $'disk\t%n\t'"$SPACE" "${folders[@]}" 2>/dev/null
}

# Each has a process and a limit of its own, as one on a network may hang.
look_at_volumes() {
  local folder options mounted='/volumes/kubernetes\.io~(csi|local-volume|nfs|iscsi|fc)/([-a-z0-9.]+)(/mount)?$'
  while read -r _ folder _ options _; do
    [[ $options == rw* && $folder =~ $mounted ]] || continue
    timeout -s KILL 2 stat -f -c $'volume\t'"${BASH_REMATCH[2]}"$'\t'"$SPACE" "$folder" 2>/dev/null &
  done < <(grep -F /volumes/kubernetes.io~ /proc/self/mounts)
  wait
}

# Running apt would take seconds, so this reads what its daily run has left.
look_at_updates() {
  local settings=/etc/apt/apt.conf.d/zz-keelyard since=/var/lib/apt/periodic/upgrade-stamp
  local held=/var/lib/unattended-upgrades/kept-back
  [ -e $settings ] || return 0
  [[ $(<$settings) != *'Unattended-Upgrade "0"'* ]] || { fact has updates-off && return; }
  [ $since -nt $settings ] || since=$settings
  age updates-age $since
  [ ! -s $held ] || fact has kept-back "$(head -n 1 $held)"
}

# The first line of the dump has the private key.
look_at_links() {
  [ -e /sys/class/net/keelyard ] || return 0
  wg show keelyard dump | tail -n +2 | while read -r _ _ endpoint ranges handshake _; do
    ((handshake == 0)) || fact link "${ranges%/32}" "$(($(date +%s) - handshake)) ${endpoint%:*}"
  done
}

look_at_tunnels() {
  local peer
  [ -e $STATE/bin/keep-peers ] || return 0
  for peer in $($STATE/bin/keep-peers silent); do fact silent-peer "$peer"; done
}

fact has time "$EPOCHSECONDS"
look_for_faults() {
  local fault faults=()
  check_next_boot
  check_effects
  for fault in "${faults[@]}"; do fact fault "$fault"; done
}

look_at_marks
look_for_faults &
look_at_links
look_at_tunnels
look_at_units &
look_at_files
look_at_sysctls
look_at_disks
look_at_volumes &
look_at_updates
if [ -e "$STATE/member" ]; then
  look_at_certificates
  ! $CONTROL_PLANE || look_at_control_plane
fi
wait
