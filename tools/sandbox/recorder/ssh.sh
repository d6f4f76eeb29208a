# shellcheck shell=bash
# PORT, then ssh's own arguments. It hands the call to ssh.py, on loopback.
set -e
exec 3<>"/dev/tcp/127.0.0.1/$1"
{ printf '%s\0' "$3" "${@: -2}" && cat && printf '\0'; } >&3
read -r status <&3
# As a machine's shell would, it prints the line that the command starts with.
if ((status != 255)) && [[ ${*: -1} =~ echo\ ([a-z:]+)\) ]]; then printf '\n%s\n' "${BASH_REMATCH[1]}" && printf '\n%s\n' "${BASH_REMATCH[1]}" >&2; fi
cat <&3 >&$((status ? 2 : 1))
exit "$status"
