#!/bin/sh
# Stands in for Hetzner's cloud controller: it needs what the real one needs, and lifts the same taint.
set -eu
export HOME=/dev/shm
[ "${#HCLOUD_TOKEN}" = 64 ] && [ -n "$HCLOUD_NETWORK" ]
if [ "${HCLOUD_LOAD_BALANCERS_ENABLED:-true}${HCLOUD_NETWORK_ROUTES_ENABLED:-true}" != falsefalse ]; then
  echo "the real one would now make balancers or routes that Pulumi doesn't know of" >&2
  exit 1
fi
trap 'exit 0' TERM
taint=node.cloudprovider.kubernetes.io/uninitialized
while sleep 2; do
  kubectl get nodes -o 'jsonpath={range .items[*]}{.metadata.name} {.spec.providerID} {.spec.taints[*].key}{"\n"}{end}' |
    sed -n "s|^\([^ ]*\) hcloud://.*$taint.*|\1|p" | while read -r node; do
    kubectl label node "$node" --overwrite instance.hetzner.cloud/provided-by=cloud && kubectl taint node "$node" "$taint-"
  done || true
done
