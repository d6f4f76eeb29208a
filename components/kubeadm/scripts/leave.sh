# shellcheck shell=bash
# When a joined stack is destroyed: takes all its nodes out of the parent's cluster, if that still runs.

take_turn roster
doing "reaching the API at $ENDPOINT"
if retry 20 api_answers; then
  remove_leavers
else
  echo "The parent's cluster does not answer, so the nodes of $STACK were not taken out of it." >&4
fi
