#!/bin/sh
# The first process of a node. It gives the kubelet what a user namespace lacks, then becomes systemd.
set -eu
ln -sf /dev/null /dev/kmsg
mount --make-rshared /
mkdir -p /run/sandbox
# The kubelet insists on these values, and they belong to the host's kernel.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  file=/run/sandbox/$(basename "${setting%=*}")
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
# Neither can a node change this one, which stack files often name.
cat /proc/sys/vm/max_map_count >/run/sandbox/max_map_count
mount --bind /run/sandbox/max_map_count /proc/sys/vm/max_map_count
exec /sbin/init
