"""Loads what a release left with its users, from `saved/RELEASE/`. Every secret in there was made up for it."""

import base64
import io
import json
import lzma
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support import released
from tests.support.bucket import served
from tests.support.stack import Stack
from tools.sandbox import commands
from tools.sandbox.recorder import machines

FOLDER = Path(__file__).parent / "saved"


def scenes():
    """Returns each saved scene, as its release's number and its name."""
    files = ((release, file) for release in released.RELEASES for file in (FOLDER / str(release)).glob("*.json.xz"))
    return sorted((release, file.name.removesuffix(".json.xz")) for release, file in files)


def _read(workspace, release, scene):
    text = lzma.decompress((FOLDER / str(release) / f"{scene}.json.xz").read_bytes()).decode()
    return json.loads(text.replace("@PROXMOX@", f"127.0.0.1:{workspace.home.read('api')['proxmox']}"))


def _replay(home, kept):
    """Gives the sandbox's model the nodes that the release's steps made."""
    for resource in kept["state"]["deployment"]["resources"]:
        if resource["urn"].endswith("-join") and resource["type"].startswith("command:"):
            machines.run(home, json.loads(resource["inputs"]["stdin"]["plaintext"]))


def load(workspace, release, scene):
    """Puts the stacks and the stand-ins' records in place, and returns the stacks with the upgrade steps taken.

    Each also has the `saved_settings` and `saved_outputs` of its last run.
    """
    saved = _read(workspace, release, scene)
    for name, content in saved["files"].items():
        (workspace.home.path / name).parent.mkdir(exist_ok=True)
        (workspace.home.path / name).write_text(content)
    stacks = []
    for name, kept in saved["stacks"].items():
        stack = Stack(workspace, released.upgraded(kept["settings"], release), name)
        stack.configure()
        stack.run("pulumi", "stack", "import", stdin=json.dumps(kept["state"]))
        if "recorded.json" not in saved["files"]:  # release 1 had no model
            _replay(workspace.home, kept)
        stack.saved_settings, stack.saved_outputs = kept["settings"], kept["outputs"]
        stacks.append(stack)
    return stacks


@contextmanager
def opened(release, scene):
    """Loads the stacks into a sandbox of their own. If they have a bucket, it is served, with what they left in it."""
    with commands.without_nodes() as workspace, ExitStack() as servers:
        saved = _read(workspace, release, scene)
        if any("s3" in kept["settings"].get("backup", {}) for kept in saved["stacks"].values()):
            bucket = servers.enter_context(served(workspace.home, 4))
            for name, text in saved.get("bucket", {}).items():
                content = base64.b64decode(text)
                bucket.put_object("etcd", name, io.BytesIO(content), len(content))
        yield load(workspace, release, scene)
