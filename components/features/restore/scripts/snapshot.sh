# Turns a snapshot into etcd's data folder, beside the live one.

cri() { crictl --timeout 60s "$@"; }
has_ended() { [ "$(cri inspect -o go-template --template '{{.status.state}}' "$1")" = CONTAINER_EXITED ]; }
remove_restore_pods() { cri pods -q --namespace keelyard --name restore | xargs -r crictl --timeout 60s rmp --force; }

fetch_snapshot() {
  log_phase "fetching the snapshot $SNAPSHOT"
  local said
  if (umask 077 && "$STATE/bin/backup" fetch "$SNAPSHOT" "$STATE/restore.db"); then return; fi
  said=$(copy_snapshots fetch "$SNAPSHOT" "$STATE/restore.db") ||
    fail "${said:+$said$'\n'}Neither this node, nor a machine that holds copies, nor backup.s3 gave it." \
      "Set restore.snapshot to one of the newest:"$'\n'"$(printf '  %s\n' "${NEWEST[@]}")"
}

# The tool exists only in etcd's image. The higher revision makes every watcher list afresh.
run_restore_tool() { # IMAGE
  local pod container host='"security_context": {"namespace_options": {"network": 2}}'
  put "$WORK/pod.json" "{\"metadata\": {\"name\": \"restore\", \"namespace\": \"keelyard\", \"uid\": \"${WORK##*.}\"},
    \"log_directory\": \"$WORK\", \"linux\": {\"cgroup_parent\": \"/system.slice\", $host}}"
  put "$WORK/container.json" "{\"metadata\": {\"name\": \"unpack\"}, \"image\": {\"image\": \"$1\"},
    \"log_path\": \"restore.log\", \"mounts\": [{\"container_path\": \"$STATE\", \"host_path\": \"$STATE\"}], \"linux\": {$host},
    \"command\": [\"$RESTORE_TOOL\", \"snapshot\", \"restore\", \"$STATE/restore.db\", \"--data-dir=$STATE/restored\",
      \"--name=$NODE\", \"--initial-cluster=$NODE=https://$ADDRESS:2380\", \"--initial-cluster-token=restore-$RESTORES\",
      \"--initial-advertise-peer-urls=https://$ADDRESS:2380\", \"--bump-revision=1000000000\", \"--mark-compacted\"]}"
  pod=$(cri runp "$WORK/pod.json")
  container=$(cri create "$pod" "$WORK/container.json" "$WORK/pod.json")
  cri start "$container"
  retry 600 has_ended "$container"
  cat "$WORK/restore.log"
  [ "$(cri inspect -o go-template --template '{{.status.exitCode}}' "$container")" = 0 ]
}

# A running kubelet removes any pod that it didn't make. Its own pods, etcd and the API server too, run on without it.
start_kubelet() { systemctl start kubelet; }

unpack_snapshot() { # WHAT TO SAY IF IT FAILS
  local image=$RESTORE_IMAGE
  if [ -d "$STATE/restored/member" ] && file_equals "$STATE/restored/request" "$RESTORES $SNAPSHOT"; then return; fi
  fetch_snapshot
  [ -n "$image" ] || image=$(<"$STATE/etcd-image")
  pull_images "$image"
  log_phase "unpacking the snapshot with $RESTORE_TOOL from $image" "$1"
  rm -rf "$STATE/restored"
  ON_FAILURE=(remove_restore_pods start_kubelet)
  systemctl stop kubelet
  run_restore_tool "$image"
  remove_restore_pods
  start_kubelet
  ON_FAILURE=()
  sync -f "$STATE/restored"
  put "$STATE/restored/request" "$RESTORES $SNAPSHOT"
  rm "$STATE/restore.db"
}
