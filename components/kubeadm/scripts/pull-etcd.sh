pull_images "$ETCD_FLOOR"
