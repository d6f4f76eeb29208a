# The one image that every node has, whatever its mirrors or template.

kubeadm config images list --kubernetes-version "$VERSION" | grep /pause: >&3
