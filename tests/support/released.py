"""The releases whose stacks must go on working, the program as each of them was, and what a user does to leave one."""

import subprocess

from .stack import ROOT, edited
from .stacks import WITH_COPY

RELEASES = {
    1: "d639fc2a316bfb6221a2df2d22212f4360c7d972",
    2: "c3f61456810cd795afed7ddb3e3e96f5c0927f78",
}
NEWEST = max(RELEASES)

# The sandbox's faults under which a release can build. Release 1 needs a Proxmox host with a CD drive, and an image at
# Hetzner that sets up a late card itself.
WORLDS = {1: {"hostDrive": True, "imageSetsUpLateCards": True}}


def checkout(release, folder):
    """Unpacks the release into the folder. It needs the repository's history."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASES[release]], capture_output=True, check=False)
    assert archive.returncode == 0, f"{archive.stderr.decode()}Run `git fetch --unshallow` for the released commit."
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def upgraded(settings, release):
    """Returns a released stack file's settings after the upgrade steps in CHANGELOG.md.

    The sandbox takes two more for every file: it encrypts the credentials, and it trusts Proxmox's CA.
    """
    steps, backup = {}, settings.get("backup", {})
    if "join" not in settings and "controller" not in settings.get("ingress", {}):
        steps["ingress.controller"] = "nginx"
    if "join" not in settings and release == 1:
        steps["kubernetes.networkPolicy"] = True
    if "s3" in backup and "password" not in backup:
        steps["backup.password"] = WITH_COPY["password"]
    if isinstance(backup.get("every"), int):
        steps["backup.every"] = f"{backup['every']}s"
    return edited(settings, steps)
