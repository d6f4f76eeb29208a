"""Previews, applies or destroys a stack, for a CI workflow. docs/pull-requests.md lists its settings."""

import argparse
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from . import comment

_WAY = "Use a runner with a fixed address, and add that to hetzner.adminCidrs: see docs/pull-requests.md."


def _ask(*words: str) -> Any:
    """Asks Pulumi, and ignores a failure. The run itself will say what is wrong with the stack."""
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


def _stop_if_shut_out(stack: str) -> None:
    """Checks that `hetzner.adminCidrs` lets this runner in. Without this, a run would wait minutes for each login."""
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


def _pulumi(verb: str, stack: str, *flags: str) -> list[str]:
    return ["pulumi", verb, f"--stack={stack}", "--non-interactive", *flags]


def _preview(stack: str) -> int:
    result = subprocess.run(_pulumi("preview", stack, "--json"), capture_output=True, text=True, check=False)
    try:
        preview = json.loads(result.stdout)
    except ValueError:  # it never reached the program, and what it says of the backend is not for a comment
        preview = {"diagnostics": [{"severity": "error", "message": "Pulumi could not start. The job's log says why."}]}
        print(result.stderr, file=sys.stderr)
    body = comment.render(stack, preview, failed=result.returncode != 0)
    print(body)
    number = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text())["pull_request"]["number"]
    api, repository, token = (os.environ[f"GITHUB_{name}"] for name in ("API_URL", "REPOSITORY", "TOKEN"))
    try:
        comment.PullRequest(api, repository, int(number), token).keep_comment(comment.marker(stack), body)
    except requests.RequestException as error:
        sys.exit(f"Could not post the comment: {error}. The job needs permission to write to pull requests.")
    return result.returncode


def _run(action: str, stack: str) -> int:
    if action == "destroy" and os.environ.get("CONFIRMATION", "").strip() != stack:
        sys.exit(f"Nothing was destroyed: type the stack's name, {stack}, to confirm.")
    if not (os.environ.get("PULUMI_ACCESS_TOKEN") or os.environ.get("PULUMI_BACKEND_URL")):
        print("::notice::Skipped: this run has no PULUMI_ACCESS_TOKEN or PULUMI_BACKEND_URL secret.")
        return 0
    if action == "up":
        _stop_if_shut_out(stack)
    return _preview(stack) if action == "preview" else subprocess.call(_pulumi(action, stack, "--yes"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="workflow", description=__doc__)
    parser.add_argument("action", choices=("preview", "up", "destroy"))
    action = parser.parse_args().action
    # A secret that isn't set arrives as an empty variable, which Pulumi and the providers would take for a value.
    for name in [name for name, value in os.environ.items() if not value]:
        del os.environ[name]
    try:
        sys.exit(_run(action, os.environ.get("STACK", "dev").strip()))
    except KeyError as missing:
        sys.exit(f"{missing} is missing. Run this from a pull request's workflow; see docs/pull-requests.md.")
    except FileNotFoundError as missing:
        sys.exit(f"{missing.filename} was not found. Install Pulumi before this step.")


if __name__ == "__main__":
    main()
