# Container images, pulled before anything depends on them.

pull_images() { # IMAGE...
  log_phase "pulling images" "Check that this machine reaches the registry, or set kubernetes.registryMirrors."
  local image pull pulls=()
  for image; do
    crictl inspecti -q "$image" >/dev/null 2>&1 || retry 150 crictl pull "$image" &
    pulls+=($!)
  done
  for pull in "${pulls[@]}"; do wait "$pull"; done
}
