# Fetches and unpacks the snapshot while the old cluster still runs, so a wrong name or a damaged file costs nothing.

lock node
unpack_snapshot "No control plane was stopped."
