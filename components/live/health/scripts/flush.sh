log_phase "writing out what its disks still lack"
sync
