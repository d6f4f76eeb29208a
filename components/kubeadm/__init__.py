"""Runs kubeadm on a site's machines. It knows nothing of where they came from."""
