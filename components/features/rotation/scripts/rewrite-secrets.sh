# An empty patch changes nothing in a Secret, but the API stores it again if its key is not the newest.
# The program then looks in etcd, so one that was deleted or refused meanwhile fails nothing here.

log_phase "rewriting Secrets"
printf %s "$AUTHORITY" >"$WORK/ca.pem"
printf %s "$CREDENTIAL" >"$WORK/operator.pem"
for url in "${URLS[@]}"; do printf 'url = "%s"\noutput = /dev/null\n' "$url"; done >"$WORK/urls"
curl -qsS --max-time 30 --noproxy '*' --cacert "$WORK/ca.pem" --cert "$WORK/operator.pem" --config "$WORK/urls" \
  -X PATCH -H 'Content-Type: application/merge-patch+json' --data '{}' -w '%{http_code}\n' >&3 || true
