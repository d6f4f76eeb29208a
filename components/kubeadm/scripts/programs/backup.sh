# Installed on each control plane. `backup` takes a snapshot, `backup list` names them, `backup fetch NAME FILE` gets one.

export RESTIC_PASSWORD AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_DEFAULT_REGION RESTIC_CACHE_DIR=/var/lib/keelyard/restic-cache
export CONTAINER_RUNTIME_ENDPOINT=$CRI_SOCKET
own=/var/lib/keelyard/backups$SUFFIX repositories=() plain=/var/lib/etcd/keelyard-snapshot.db
bucket=${S3_FOLDER:+$S3_FOLDER$SUFFIX} emptied=/var/lib/keelyard/emptied-repositories
NO_REPOSITORY='unable to open config file: .*(key does not exist|no such file)'
limit=${BACKUP_LIMIT:-3600} # seconds
[ ! -e "$own/config" ] || repositories+=("$own")
[ -z "$bucket" ] || repositories+=("$bucket")

# Nothing is added to the repositories of earlier keys. copy-snapshots moves this machine's into its new one.
declare -A passwords=()
earlier_own=() earlier_in_bucket=()
for number in "${!EARLIER_SUFFIXES[@]}"; do
  here=/var/lib/keelyard/backups${EARLIER_SUFFIXES[number]} there=$S3_FOLDER${EARLIER_SUFFIXES[number]}
  if [ -e "$here/config" ]; then
    earlier_own+=("$here") passwords[$here]=${EARLIER_PASSWORDS[number]}
  fi
  if [ -n "$bucket" ] && ! grep -qsxF "$there" $emptied; then
    earlier_in_bucket+=("$there") passwords[$there]=${EARLIER_PASSWORDS[number]}
  fi
done
readable=("${repositories[@]}" "${earlier_own[@]}" "${earlier_in_bucket[@]}")

# Without --foreground, restic would leave the process group that the limit on a whole backup ends.
vault() { # REPOSITORY ARGUMENT...
  RESTIC_PASSWORD=${passwords[$1]:-$RESTIC_PASSWORD} \
    timeout --foreground "${PATIENCE:-900}" restic --quiet --repo "$1" ${S3_CA_FILE:+--cacert "$S3_CA_FILE"} "${@:2}"
}

# init comes first, as anything else waits long for a bucket that is missing.
open_s3() {
  PATIENCE=30 vault "$bucket" init || PATIENCE=30 vault "$bucket" cat config --no-lock >/dev/null
}

# Not before the first backup, as deriving its key takes seconds that a new node needs for joining.
create_own_repository() {
  [ ! -e "$own/config" ] || return 0
  vault "$own" init && repositories=("$own" "${repositories[@]}")
}

# A bucket that was added after a rotation has no repository of the earlier keys.
snapshots_in() { # REPOSITORY ARGUMENT...
  local said
  { said=$(PATIENCE=60 vault "$1" snapshots --no-lock --json "${@:2}" 2>&1 >&5); } 5>&1 && return
  [[ -n ${passwords[$1]:-} && $said =~ $NO_REPOSITORY ]] || { echo "$said" >&2 && return 1; }
  echo "[]"
}

names() { { grep -oE '"tags":\["[^"]+' || true; } | cut -d'"' -f4; }

oldest_first() { sed -nE 's/.*-([0-9]{8}-[0-9]{6})$/\1 &/p' | sort -u | cut -d' ' -f2-; }

list() {
  local repository
  {
    for repository in "${readable[@]}"; do
      snapshots_in "$repository" | names || echo "$repository could not be listed." >&2
    done
    /var/lib/keelyard/bin/holder <<<snapshots
  } | oldest_first
}

# For `keelyard backup list`. Only from 0.17 does restic keep a snapshot's size, so `find` reads it from the file.
list_in_detail() {
  local repository place found
  for repository in "${readable[@]}"; do
    if [[ $repository == /var/lib/keelyard/* ]]; then place=own; else place=bucket; fi
    if found=$(snapshots_in "$repository"); then
      echo "$place snapshots ${found//$'\n'/}"
      if found=$(PATIENCE=10 vault "$repository" find --no-lock --json etcd.db 2>/dev/null); then
        echo "$place files ${found//$'\n'/}"
      fi
    else
      echo "$repository could not be listed." >&2
    fi
  done
  /var/lib/keelyard/bin/holder <<<snapshots
}

fetch() { # NAME FILE
  local repository
  for repository in "${readable[@]}"; do
    if vault "$repository" dump --no-lock --tag "$1" latest /etcd.db >"$2"; then return; fi
  done
  return 1
}

# `kubectl get nodes -L keelyard/backup` shows the outcome, and `kubectl describe node` the detail.
publish() { # OUTCOME ANNOTATION...
  timeout 20 kubectl --kubeconfig /etc/kubernetes/kubelet.conf label node "$NODE" --overwrite "keelyard/backup=$1" || return 0
  timeout 20 kubectl --kubeconfig /etc/kubernetes/kubelet.conf annotate node "$NODE" --overwrite "${@:2}" || true
}

forget_named() { # REPOSITORY NAME...
  local name tags=() ids
  for name in "${@:2}"; do tags+=(--tag "$name"); done
  ((${#tags[@]})) || return 0
  mapfile -t ids < <(snapshots_in "$1" "${tags[@]}" | grep -oE '"id":"[0-9a-f]{64}' | cut -d'"' -f4)
  ((${#ids[@]})) || return 0
  vault "$1" unlock && vault "$1" forget --prune "${ids[@]}"
}

# The snapshots of control planes that left are in this one's repository. Each goes once KEEP of its kind are newer.
forget_inherited() { # KIND
  local name old=()
  for name in $(snapshots_in "$own" --tag "$1" | names | oldest_first | head -n "-$KEEP"); do
    [ "${name%-*-*}" = "$NODE" ] || old+=("$name")
  done
  forget_named "$own" "${old[@]}"
}

# In the bucket, a snapshot under earlier keys goes as any other does: once its node has KEEP newer ones of its kind.
forget_earlier() { # KIND
  ((${#earlier_in_bucket[@]})) && grep -qsxF -- "$SUFFIX" /var/lib/keelyard/rotated-backups || return 0
  local repository old
  mapfile -t old < <(
    for repository in "$bucket" "${earlier_in_bucket[@]}"; do snapshots_in "$repository" --host "$NODE" --tag "$1" || true; done |
      names | oldest_first | head -n "-$KEEP"
  )
  for repository in "${earlier_in_bucket[@]}"; do
    in_turn forget_named "$repository" "${old[@]}" || continue
    # Each repository that is asked costs every later listing a second.
    if [[ $(snapshots_in "$repository") =~ ^(\[\]|null)$ ]]; then echo "$repository" >>$emptied; fi
  done
}

# The control planes share the bucket's repository, their timers start together, and a prune locks all others out.
# restic waits for a lock only from 0.16, and Debian 12 has 0.14. The pauses differ, as two that try at once both fail.
in_turn() { # COMMAND...
  local said deadline=$((SECONDS + 120))
  until said=$("$@" 2>&1); do
    if [[ $said != *"already locked"* ]] || ((SECONDS >= deadline)); then
      echo "$said" >&2
      return 1
    fi
    sleep $((1 + RANDOM % 5))
  done
}

add_snapshot() { # REPOSITORY NAME FILE KIND
  vault "$1" unlock && vault "$1" backup --host "$NODE" --tag "$2" --tag "$4" --stdin --stdin-filename etcd.db <"$3"
}

store() { # REPOSITORY NAME FILE KIND
  in_turn add_snapshot "$@" || return 1
  # If this fails, the next run catches up.
  in_turn vault "$1" forget --host "$NODE" --tag "$4" --group-by host --keep-last "$KEEP" --prune || true
}

take() { # NAME KIND
  local pki=/etc/kubernetes/pki/etcd etcd repository failed=0
  etcd=$(crictl ps -q --state running --name '^etcd$')
  [ -n "$etcd" ] || { echo "etcd is not running" && return 1; }
  crictl exec "$etcd" etcdctl --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt \
    --key $pki/healthcheck-client.key --command-timeout 10m snapshot save "$plain" >/dev/null 2>&1 ||
    { echo "etcd gave no snapshot" && return 1; }
  create_own_repository || failed=1
  for repository in "${repositories[@]}"; do
    store "$repository" "$1" "$plain" "$2" || { sleep 5 && store "$repository" "$1" "$plain" "$2"; } || failed=1
  done
  # None of these fails a backup. `keelyard status` says so when there is no copy.
  [ ! -e /var/lib/keelyard/has-inherited ] || forget_inherited "$2" &>/dev/null || true
  /var/lib/keelyard/bin/copy-snapshots send &>/dev/null || true
  ((failed)) || forget_earlier "$2" &>/dev/null || true
  return $failed
}

fail_aloud() { # WHAT WAS SAID
  local reason
  reason=$(tail -n 1 <<<"$1" | cut -c -500)
  reason=${reason:-restic failed, and said nothing}
  echo "$reason" >/var/lib/keelyard/backup-error || true
  publish failing "keelyard/backup-error=$reason" >/dev/null
  tail -n 5 <<<"$1" >&2
  exit 1
}

back_up() { # KIND
  [ -e /var/lib/keelyard/member ] || return 0
  exec 9>/run/keelyard-backup.lock
  flock -w "$limit" 9 || fail_aloud "An earlier backup or copy still held /run/keelyard-backup.lock after $limit s."
  local name status=0
  name=$NODE-$(date -u +%Y%m%d-%H%M%S)
  trap 'rm -f "$plain" "$plain.part" /run/keelyard-backup.{began,said}' EXIT
  touch /run/keelyard-backup.began # `keelyard status` tells from it for how long this has been at work
  # Into a file, as a pipe would stay open for as long as anything that it has started hangs.
  timeout -k 10 "$limit" "$0" take "$name" "$1" &>/run/keelyard-backup.said </dev/null || status=$?
  case $status in
  0) ;;
  124 | 137) fail_aloud "It was stopped, as it had not finished after $limit s." ;;
  *) fail_aloud "$(</run/keelyard-backup.said)" ;;
  esac
  echo "$name" >/var/lib/keelyard/last-backup
  if [ -n "$bucket" ]; then touch /var/lib/keelyard/in-bucket; else rm -f /var/lib/keelyard/in-bucket; fi
  rm -f /var/lib/keelyard/backup-error
  publish ok "keelyard/last-backup=$name" keelyard/backup-error- >/dev/null
  [ ! -x /var/lib/keelyard/bin/heartbeat ] || /var/lib/keelyard/bin/heartbeat || true
  echo "$name"
}

case ${1:-by-hand} in
list) if [ "${2:-}" = details ]; then list_in_detail; else list; fi ;;
fetch) fetch "$2" "$3" ;;
take) take "$2" "$3" || exit 1 ;; # only for back_up, which holds the lock
open-s3) [ -z "$bucket" ] || open_s3 ;;
by-hand | scheduled | before-upgrade) back_up "${1:-by-hand}" ;;
*) echo "usage: backup [list | fetch NAME FILE]" >&2 && exit 2 ;;
esac
