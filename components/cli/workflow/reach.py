"""Whether this runner gets through `hetzner.adminCidrs`. Without this, a run would wait minutes for each login."""

import json
import os
import socket
import subprocess
import sys
from typing import Any
from urllib.parse import urlsplit

_WAY = "Use a runner with a fixed address, and add that to hetzner.adminCidrs: see docs/pull-requests.md."


def _ask(*words: str) -> Any:
    """Pulumi's own run will say what is wrong with the stack."""
    return json.loads(subprocess.run(["pulumi", *words, "--json"], capture_output=True, check=False).stdout or "{}")


def _folded(block: Any) -> dict[str, Any]:
    items = block.items() if isinstance(block, dict) else ()
    return {"".join(filter(str.isalnum, key)).lower(): value for key, value in items}


def _answers(address: str) -> bool:
    try:
        socket.create_connection((address, 22), 5).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)  # a firewall stays silent
    return True


def stop_if_shut_out(stack: str) -> None:
    hetzner = _folded(_ask("config", f"--stack={stack}", "--show-secrets")).get("keelyardhetzner")
    if not hetzner or "0.0.0.0/0" in str(_folded(hetzner.get("objectValue")).get("admincidrs")):
        return
    address = urlsplit(_ask("stack", "output", f"--stack={stack}").get("apiEndpoint", "")).hostname
    is_hosted = os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    if (address and _answers(address)) or (not address and not is_hosted):
        return
    found = f"The gateway at {address} does not answer this runner. " if address else ""
    if is_hosted:
        cause = "A hosted runner has a new address each time, which hetzner.adminCidrs does not let in"
        sys.exit(f"::error::Nothing was changed. {found}{cause}. {_WAY}")
    # This very edit may be what lets it in, or what rebuilds the gateway.
    print(f"::warning::{found}Either it is off, or hetzner.adminCidrs lacks this runner's address.", flush=True)
