# Removes kube-router's chains, and no rule of anyone else's.

has_stopped() { ! grep -qsx kube-router /proc/[0-9]*/comm; }

log_phase "waiting for kube-router to stop"
retry 90 has_stopped
log_phase "removing kube-router's rules"
chain='KUBE-(ROUTER|POD-FW|NWPLCY)-[^ ]+'
rules=$(iptables-save -t filter)
{
  echo '*filter'
  sed -nE "s/^-A ((INPUT|FORWARD|OUTPUT) .*(-j $chain|explicitly ACCEPT traffic that complies))/-D \1/p" <<<"$rules"
  sed -nE "s/^:($chain) .*/-F \1/p" <<<"$rules"
  sed -nE "s/^:($chain) .*/-X \1/p" <<<"$rules"
  echo COMMIT
} | iptables-restore --noflush --wait
