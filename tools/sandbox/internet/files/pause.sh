#!/bin/sh
# kubeadm's upgrade check runs this with an argument and expects it to end.
[ $# = 0 ] || exit 0
trap 'exit 0' TERM INT
sleep 2147483647 &
wait
