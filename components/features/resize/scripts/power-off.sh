lock node
log_phase "stopping its control plane and kubelet"
stop_node
start_reboot poweroff
