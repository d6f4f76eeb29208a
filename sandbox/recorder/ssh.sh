# shellcheck shell=bash
# PORT, then ssh's own arguments. It hands the call to ssh.py, on loopback.
set -e
exec 3<>"/dev/tcp/127.0.0.1/$1"
{ printf '%s\0' "$3" "${@: -2}" && cat && printf '\0'; } >&3
read -r status <&3
cat <&3 >&$((status ? 2 : 1))
exit "$status"
