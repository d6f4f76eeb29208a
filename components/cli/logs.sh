# shellcheck shell=bash
# What an operator would read first on this machine.

export CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET
PATH=$PATH:/usr/local/bin:/opt/bin:/run/current-system/sw/bin

heading() { printf '\n--- %s\n' "$1"; }

for unit in kubelet "${RUNTIME//-/}" 'keelyard-*'; do
  heading "journalctl -u $unit"
  journalctl -q --no-pager -n 25 -u "$unit" | cut -c -400
done
for name in etcd kube-{apiserver,controller-manager,scheduler,proxy} flannel; do
  container=$(timeout 5 crictl ps -aq --name "^$name\$" 2>/dev/null | head -n 1)
  [ -n "$container" ] || continue
  heading "crictl logs of $name"
  crictl logs --tail 10 "$container" 2>&1 | cut -c -400
done
# shellcheck disable=SC2010 # Keelyard names these files
step=$(ls -t /var/log/keelyard | grep -vx -e look.log -e verify.log | head -n 1)
heading "/var/log/keelyard/$step"
tail -n 25 "/var/log/keelyard/$step" | cut -c -400
