# Tells a control plane who holds its copies, and sends them what it has. The result is why that failed, if it did.

log_phase "copying its snapshots to other machines"
copy_snapshots move >&3
put_program copy-snapshots "$COPY_PROGRAM"
