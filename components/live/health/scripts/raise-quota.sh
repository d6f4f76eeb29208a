# Restarts etcd alone, with a larger quota. The API server stays up, as it may not start while etcd takes no writes.

lock node
log_phase "raising etcd's quota to $QUOTA bytes" "See crictl ps -a."
mkdir "$STAGED"
sed -e '/--quota-backend-bytes=/d' -e "s/^\( *\)- etcd\$/&\n\1- --quota-backend-bytes=$QUOTA/" "$MANIFESTS/etcd.yaml" >"$STAGED/etcd.yaml"
changed=$(date +%s%N)
install_manifest "$STAGED" etcd
retry 240 component_healthy etcd "$changed"
