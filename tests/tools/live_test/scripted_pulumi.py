"""Plays Pulumi: `up` adds an SSH key to the stand-in's records, and `destroy` takes it out.

A file `hold-COMMAND` in SCRIPT_FOLDER keeps that command running until the file goes, and `fail-COMMAND` fails it.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

command, folder = sys.argv[1], Path(os.environ["SCRIPT_FOLDER"])
name = next((word.partition("=")[2] for word in sys.argv if word.startswith("--stack=")), "")
records = Path(os.environ["KEELYARD_SANDBOX"], "hetzner.json")


def note(event):
    with (folder / "calls").open("a") as calls:
        print(event, file=calls)


def interrupted(*_):
    note(f"{command} interrupted")
    sys.exit(255)


signal.signal(signal.SIGINT, interrupted)
note(command)
project = json.loads(records.read_text())
if command == "stack":
    Path(sys.argv[sys.argv.index("--cwd") + 1], f"Pulumi.{name}.yaml").write_text("encryptionsalt: salt")
elif command == "preview":
    said = "warning: no prices" if (folder / "no-prices").exists() else "Monthly cost: 12.34 EUR"
    print(f"Previewing\nDiagnostics:\n  {said}\n\nResources:\n  + 9 to create")
elif command == "up":
    project["items"]["7"] = {"kind": "SshKey", "id": "7", "name": name, "labels": {"keelyard/cluster": name}}
    project["items"]["7"]["publicKey"] = "ssh-ed25519 AAAA"
    records.write_text(json.dumps(project))
print(f"{command} is under way", flush=True)
deadline = time.monotonic() + 120
while (folder / f"hold-{command}").exists() and time.monotonic() < deadline:
    time.sleep(0.02)
if (folder / f"fail-{command}").exists():
    sys.exit(f"error: the reason why {command} failed")
if command == "destroy" and not (folder / "orphan").exists():
    project["items"].pop("7", None)
    records.write_text(json.dumps(project))
