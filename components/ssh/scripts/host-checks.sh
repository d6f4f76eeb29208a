# What a machine's past may have left that would break a node, now or at its next boot. These checks change nothing.

faults=()
LOOPBACK='^nameserver[[:space:]]+(127\.|0\.0\.0\.0|::1?([[:space:]]|$))'

stop_at_faults() { # LAST SENTENCE
  ((${#faults[@]} == 0)) || fail "$(printf -- '- %s\n' "${faults[@]}")"$'\n'"$1"
}

check_cgroups() {
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    grep -qw memory /sys/fs/cgroup/cgroup.controllers ||
      faults+=("Its memory cgroup is off. Add cgroup_enable=memory to the kernel's command line, and reboot.")
  elif $NEEDS_CGROUP_V2; then
    faults+=("It uses cgroup v1, which Kubernetes $VERSION refuses. Boot it with cgroup v2, or set kubernetes.allowCgroupV1.")
  fi
}

# The runtime takes the first file by name, and any file while Flannel's is yet to come.
check_cni() {
  local file
  for file in /etc/cni/net.d/*.{conf,conflist,json}; do
    [[ ! -e $file || $file == */10-flannel.conflist ]] ||
      faults+=("$file would give pods another network than Flannel's. Move it out of that folder.")
  done
}

check_links() {
  local link
  for link in cni0 flannel.1 cilium_host cilium_vxlan vxlan.calico weave kube-ipvs0; do
    [ ! -e "/sys/class/net/$link" ] ||
      faults+=("An earlier pod network left the interface $link. Reboot, which also clears its rules, or run ip link delete $link.")
  done
}

host_resolver() {
  if systemctl -q is-active systemd-resolved; then echo /run/systemd/resolve/resolv.conf; else echo /etc/resolv.conf; fi
}

check_resolver() {
  local file=$OWN_RESOLVER
  [ "$file" != - ] || file=$(host_resolver)
  [ -n "$file" ] || return 0
  [ -z "$(grep -s '^nameserver' "$file" | grep -vE "$LOOPBACK" || true)" ] || return 0
  faults+=("$file has no nameserver that a pod can reach: on loopback, CoreDNS would ask itself. Add one, such as the
  router, or name a file that has one in the pool's kubelet.resolvConf.")
}

# In the order of a boot: by name, and of two with one name only the first.
sysctl_files() {
  local file
  for file in {/etc,/run,/usr/local/lib,/usr/lib}/sysctl.d/*.conf; do
    [ ! -e "$file" ] || printf '%s\t%s\n' "${file##*/}" "$file"
  done | sort -s -u -t $'\t' -k 1,1 | cut -f 2
}

check_sysctls() {
  local files wanted pattern file line value
  mapfile -t files < <(sysctl_files)
  for wanted in "${SYSCTLS[@]}"; do
    pattern=${wanted%%=*}
    [ "$pattern" != net.ipv4.ip_forward ] || pattern="($pattern|net.ipv4.conf.(all|[*]).forwarding)"
    IFS=: read -r file line value < <(grep -HnE "^\s*-?$pattern\s*=" /dev/null "${files[@]}" | tail -n 1) || continue
    $PREPARED || [[ ${file##*/} > 99-keelyard.conf ]] || continue
    [ "$(tr -d ' \t\r' <<<"${value#*=}")" = "$(tr -d ' \t' <<<"${wanted#*=}")" ] ||
      faults+=("Line $line of $(realpath "$file") would undo $wanted at the next boot. Remove that line.")
  done
}

# systemd skips a blacklisted module at boot, although modprobe loads it now.
check_modules() {
  local module file line
  for module in "${MODULES[@]}" vxlan; do
    [ "$(modinfo -n "$module" 2>/dev/null)" != "(builtin)" ] || continue
    while IFS=: read -r file line _; do
      faults+=("Line $line of $file keeps the kernel module $module from loading. Remove that line.")
    done < <(grep -sHnE "^\s*(blacklist\s+${module//[-_]/[-_]}\s*\$|install\s+${module//[-_]/[-_]}\s+\S*/(false|true))" /etc/modprobe.d/*.conf)
  done
}

check_programs() {
  local name
  for name in /usr/local/{sbin,bin}/{kubeadm,kubelet,containerd,crio}; do
    [ ! -e "$name" ] || faults+=("$name would run in place of the package's. Remove it and its unit, or set prepared: true.")
  done
  for name in kubelet "${RUNTIME//-/}"; do
    [[ $(systemctl is-enabled "$name" 2>/dev/null) != masked* ]] || faults+=("$name is masked. Run systemctl unmask $name.")
  done
  ! grep -sqE '^KUBELET_EXTRA_ARGS=.*--(node-ip|hostname-override|container-runtime|config)' /etc/default/kubelet ||
    faults+=("/etc/default/kubelet overrides the node's address, name, runtime or settings. Empty its KUBELET_EXTRA_ARGS.")
}

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

# As add_runtime_repository decides: a containerd 2 of the distribution's stays.
moves_to_dockers_containerd() {
  [[ $RUNTIME == containerd && $CONTAINERD_SOURCE == docker ]] && ! is_installed containerd.io || return 1
  ! is_installed containerd || [[ $(dpkg-query -W -f '${Version}' containerd) != [2-9].* ]]
}

or_keep_containerd() {
  [ "$(cut -d. -f2 <<<"$VERSION")" -ge 38 ] ||
    echo " Or keep the distribution's containerd: pulumi config set --path keelyard:kubernetes.packages.containerd distribution"
}

# docker.io depends on the distribution's containerd, so apt would remove the two together.
check_docker() {
  is_installed docker.io && moves_to_dockers_containerd || return 0
  faults+=("Installing containerd 2 would remove its package docker.io. Remove that yourself.$(or_keep_containerd)")
}

# apt refuses all work once two sources name one repository with different keys.
check_sources() {
  local listed entry uri other_way
  has apt-get || { faults+=("It has no apt. Use Debian or Ubuntu, or install Kubernetes in the image and set prepared: true.") && return; }
  # shellcheck disable=SC2016 # apt's own placeholders
  listed=$(apt-get indextargets "${UNCACHED[@]}" --no-release-info --format '$(SOURCESENTRY) $(REPO_URI)' 2>"$WORK/apt") ||
    { faults+=("apt can't read its sources. Mend them, until apt-get update works. It said: $(grep -m 2 '^E' "$WORK/apt")") && return; }
  while read -r entry uri; do
    case $entry in */keelyard-*) continue ;; esac
    other_way=
    case ${uri#*://} in
    apt.kubernetes.io/*)
      faults+=("${entry%:*} lists $uri, which was shut down in 2024, so apt-get update fails. Remove that source.")
      continue
      ;;
    "${REPOSITORY#*://}/core:/stable:/v${VERSION%.*}/deb/") ;;
    "download.opensuse.org/repositories/isv:/cri-o:/stable:/v${VERSION%.*}/deb/") [ "$RUNTIME" = cri-o ] || continue ;;
    download.docker.com/linux/*)
      if moves_to_dockers_containerd; then
        other_way=$(or_keep_containerd)
      elif [ "$RUNTIME" != containerd ] || ! is_installed containerd.io; then
        continue
      fi
      ;;
    *) continue ;;
    esac
    faults+=("${entry%:*} lists $uri, which Keelyard adds with a pinned key, and apt takes only one. Remove that source.$other_way")
  done < <(sort -u <<<"${listed//%3[aA]/:}")
  check_docker
}

check_past() {
  check_cgroups
  check_cni
  check_resolver
  check_sysctls
  check_modules
  $PREPARED || { check_programs && check_sources; }
}
