"""The workflows' one command. Its settings come from the environment, as docs/pull-requests.md lists them."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import requests

from . import comment, reach
from .forge import PullRequest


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
        PullRequest(api, repository, int(number), token).keep_comment(comment.marker(stack), body)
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
        reach.stop_if_shut_out(stack)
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
