# Goes before upkeep.sh on a machine that holds copies of snapshots.
# The key is listed among the admins', so it goes as theirs do: when it is no longer given, or the host is released.

accept_copies() {
  local user=${SUDO_USER:-root} command=$STATE/bin/holder home
  put_program holder "$HOLDER_PROGRAM"
  home=$(getent passwd "$user" | cut -d: -f6)
  # Such keys are another tool's to write. `keelyard status` then says that the copies are refused.
  if [[ -L $home/.ssh/authorized_keys || (-e $home/.ssh && ! -w $home/.ssh) || (! -e $home/.ssh && ! -w $home) ]]; then return; fi
  [ "$user" = root ] || command="sudo -n $command"
  ADMIN_KEYS+=("restrict,command=\"$command\" $COPIES_KEY keelyard-copies")
}

log_phase "setting it up to hold copies of snapshots"
accept_copies
