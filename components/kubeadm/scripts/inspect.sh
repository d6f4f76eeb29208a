# Tells the program what this machine has, as JSON.

answer() { if "$@"; then echo true; else echo false; fi; }

lock node
# This needs no API, which matters if this is the only control plane.
if $CONTROL_PLANE && is_member; then recover_interrupted_swap; fi
cat >&3 <<JSON
{"is_member": $(answer is_member), "has_tried": $(answer test -e "$STATE/tried"),
 "has_version": $(answer file_equals "$STATE/version" "$VERSION"),
 "has_etcd_settings": $(answer file_equals "$STATE/applied/etcd" "$ETCD_DIGEST"),
 "has_begun_reboot": $(answer file_equals "$STATE/rebooting" "$REBOOT"),
 "has_rebooted": $(answer file_equals "$STATE/rebooted" "$REBOOT")}
JSON
