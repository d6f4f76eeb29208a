#!/bin/sh
# A user namespace may not lower an OOM score, and all nodes share one quota of kernel keys.
previous=
for argument; do
  shift
  [ "$previous" != --bundle ] || sed -i 's/"oomScoreAdj":-[0-9]*/"oomScoreAdj":0/' "$argument/config.json"
  [ "$argument" != --bundle ] || set -- "$@" --no-new-keyring
  set -- "$@" "$argument"
  previous=$argument
done
exec /usr/sbin/runc "$@"
