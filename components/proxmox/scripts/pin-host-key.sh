# The first login to a new VM.

wait_for_cloud_init
# After any edit to a VM's cloud-init settings, the next boot counts as a first one and would make new host keys.
[ ! -w /etc/cloud/cloud.cfg.d ] || put /etc/cloud/cloud.cfg.d/99-keelyard.cfg "ssh_deletekeys: false"
print_host_key
