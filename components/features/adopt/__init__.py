"""Looks at a kubeadm cluster that Keelyard did not make, and tells whether the stack file describes it."""
