# The first script on an autoscaled server. Hetzner gives a deleted server's address to the next, so it checks the id.

wait_for_cloud_init
log_phase "checking that it is the server that Hetzner has listed"
file_equals /var/lib/cloud/data/instance-id "$SERVER_ID" || fail "It is not the server $SERVER_ID, so nothing was sent to it."
