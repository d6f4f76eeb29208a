# Runs on the computer that runs Pulumi, so it keeps to bash 3.2. Returns a Talos node to maintenance mode.
set -e
command -v talosctl >/dev/null || { echo "$NODE can't be reset: talosctl is not on PATH. $INSTALL_IT" >&2 && exit 1; }

talos() { talosctl "$@" --endpoints "$ADDRESS" --nodes "$ADDRESS" --talosconfig <(printf %s "$LOGIN"); }
host_name() { talos read /proc/sys/kernel/hostname; }

if ! found=$(host_name); then
  echo "$NODE doesn't answer at $ADDRESS, so it was not reset. If it has this cluster's config, choose Reset in its boot menu." >&2
  exit 0
fi
if [ "$found" != "${NODE%%.*}" ]; then
  echo "$NODE: the machine at $ADDRESS is $found, so it was left alone." >&2
  exit 0
fi
# A plain reset would erase Talos too, and switch the machine off. The node is drained already.
talos reset --graceful=false --reboot --system-labels-to-wipe STATE,EPHEMERAL --wait=false
while host_name >/dev/null 2>&1; do
  [ "$SECONDS" -lt 300 ] || { echo "$NODE took the reset, and still has its config. Look at its console, and try again." >&2 && exit 1; }
  sleep 1
done
