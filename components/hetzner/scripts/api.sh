# Calls Hetzner's API from the computer that runs Pulumi, so it keeps to bash 3.2. The script defines `fail`.
set -eu
export LC_ALL=C # or the tools of macOS stop at a byte that is not UTF-8
API=${HCLOUD_ENDPOINT:-https://api.hetzner.cloud/v1}

prepare_calls() {
  command -v curl >/dev/null || fail "curl is not installed here. Install it."
  token=$(printf %s "${SAVED_HCLOUD_TOKEN:-${HCLOUD_TOKEN:-}}" | tr -d '[:space:]')
  [ -n "$token" ] || fail "HCLOUD_TOKEN is not set. Set it."
  work=$(mktemp -d /tmp/keelyard.XXXXXX)
  trap 'rm -rf "$work"' EXIT
}

# Sets STATUS and ANSWER. The token goes through a pipe, as other users can read a command line.
call() { # CURL_ARGUMENTS...
  STATUS=$(printf 'header = "Authorization: Bearer %s"\n' "$token" |
    curl -q --config - --globoff -sS --max-time 30 --retry 3 -o "$work/answer" -w '%{http_code}' "$@" 2>"$work/error") ||
    fail "Hetzner's API did not answer: $(tail -n 1 "$work/error"). Check the connection."
  ANSWER=$(tr -d '\n' <"$work/answer")
}

refused() {
  fail "Hetzner's API said $STATUS: $ANSWER. Fix that."
}
