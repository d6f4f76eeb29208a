#!/bin/sh
# Gives the Debian system in $1 what the suite expects of its images.
set -eu
chroot "$1" ln -sf bash /usr/bin/sh # its scripts are for busybox's shell, which does more than dash
for applet in $(chroot "$1" busybox --list); do
  chroot "$1" sh -c "type -P '$applet'" >/dev/null || ln -s busybox "$1/usr/bin/$applet"
done
echo user-defined-in-image:x:1000:1000::/tmp:/bin/sh >>"$1/etc/passwd"
echo group-defined-in-image:x:50000:user-defined-in-image >>"$1/etc/group"
