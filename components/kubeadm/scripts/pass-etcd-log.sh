# On the first control plane to be upgraded in place, before it is drained.

pass_old_etcd_log /etc/kubernetes/manifests/etcd.yaml
