#!/bin/sh
# Runs at the end of each boot of a prepared node. Like NixOS, it leaves only Kubernetes' own folders writable.
set -eu
mkdir -p /etc/kubernetes /etc/cni/net.d
mount --bind /etc/kubernetes /etc/kubernetes
mount --bind /etc/cni /etc/cni
mount --rbind /etc /etc
mount -o remount,bind,ro /etc
