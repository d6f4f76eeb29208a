#!/bin/sh
# Stands in for Flannel's CNI plugin: hands the node's subnet to the real bridge plugin.
bridge=$(dirname "$0")/bridge
[ "$CNI_COMMAND" != VERSION ] || exec "$bridge"
# shellcheck source=/dev/null
. /run/flannel/subnet.env || exit 1
"$bridge" <<JSON
{"cniVersion": "0.3.1", "name": "cbr0", "type": "bridge", "hairpinMode": true, "isDefaultGateway": true,
 "mtu": $FLANNEL_MTU,
 "ipam": {"type": "host-local", "subnet": "${FLANNEL_SUBNET%.*}.0/${FLANNEL_SUBNET#*/}",
          "routes": [{"dst": "$FLANNEL_NETWORK"}]}}
JSON
