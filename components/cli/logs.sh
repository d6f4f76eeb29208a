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
# A log without a phase is of a step that only asked the API from here.
step=$(grep -ls --exclude={look,verify}.log '^== ' /var/log/keelyard/*.log | xargs -r ls -t | head -n 1)
if [ -n "$step" ]; then
  heading "$step"
  # With its mark, the client would take a logged phase for this script's own, and print it out of place.
  tail -n 25 "$step" | sed 's/^== //' | cut -c -400
fi
