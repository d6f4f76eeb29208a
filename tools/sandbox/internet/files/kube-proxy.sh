#!/bin/sh
# nf_conntrack_max belongs to the host's kernel, so kube-proxy must leave it alone.
for argument; do
  shift
  case $argument in --config=*)
    sed '/^  maxPerCore:/d; s/^conntrack:.*/conntrack:\n  maxPerCore: 0/' "${argument#*=}" >/tmp/config.conf
    argument=--config=/tmp/config.conf
    ;;
  esac
  set -- "$@" "$argument"
done
exec /real/kube-proxy "$@"
