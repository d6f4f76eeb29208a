"""Reads a stack's state through Pulumi's own command, so that any backend and secrets provider works."""

import json
import os
import shutil
import subprocess
import sys

from ..failure import Failure
from ..health.access import STASH, Access, Json, applied


def _export(stack: str | None) -> list[Json]:
    """Through a pipe of its own: the keys stay off the disk, and Pulumi keeps the terminal to ask for a passphrase."""
    for program in ("pulumi", "ssh", "ssh-agent"):
        if not shutil.which(program):
            raise Failure(f"{program} is not on PATH. Install it.")
    reading, writing = os.pipe()
    words = ["pulumi", "stack", "export", "--show-secrets", f"--file=/dev/fd/{writing}"]
    words += [f"--stack={stack}"] if stack else []
    stdin, quiet = None if sys.stdin.isatty() else subprocess.DEVNULL, {"PULUMI_SKIP_UPDATE_CHECK": "true"}
    with subprocess.Popen(words, stdin=stdin, stdout=sys.stderr, pass_fds=[writing], env=os.environ | quiet) as pulumi:
        os.close(writing)
        with os.fdopen(reading) as pipe:
            text = pipe.read()
    if pulumi.returncode:
        raise Failure("Pulumi could not read the stack, and says why above. Run this in the project's folder.")
    resources: list[Json] = json.loads(text)["deployment"].get("resources") or []
    return [resource for resource in resources if not resource.get("delete")]


def read(stack: str | None, cluster: str | None) -> Access:
    resources, clusters = _export(stack), {}
    for stash in resources:
        types, name = stash["urn"].split("::", 3)[2:]
        if types.endswith("keelyard:kubeadm:Kubeadm$pulumi:index:Stash") and name.endswith(STASH):
            addons = f"keelyard:addons:Addons::{name.removesuffix(STASH)}"
            own = (one for one in resources if one.get("parent", "").endswith(addons))
            objects = applied((one["urn"], one.get("inputs", {}), one.get("outputs", {})) for one in own)
            access = Access.read(stash["inputs"]["input"], objects)
            clusters[access.name] = access
    if not clusters:
        raise Failure(
            "This stack has no machines yet, or no run of this release of Keelyard has noted them. Run pulumi up."
        )
    if cluster is None and len(clusters) == 1:
        (cluster,) = clusters
    if cluster not in clusters:
        raise Failure(f"Choose one of this stack's clusters with --cluster: {', '.join(clusters)}.")
    return clusters[cluster]
