"""Runs `bin/test --live` as its user would, with the stand-ins for an account."""

import os
import subprocess

import yaml

from tests.support.stack import ROOT, edited, eventually
from tests.support.stacks import HETZNER, PROXMOX
from tools.sandbox import overlay, provision
from tools.sandbox.api import proxmox
from tools.sandbox.product import config
from tools.sandbox.stackfile import StackFile

# The user's own clusters, which the test must stay away from.
OWN = {"hetzner": edited(HETZNER, {"hetzner.adminCidrs": ["192.0.2.7/32"]}), "proxmox": PROXMOX}
ADDRESS = "192.168.1.240/24"


def write_stack_file(path, settings):
    path.write_text(yaml.safe_dump({"config": {f"keelyard:{key}": value for key, value in settings.items()}}))
    return path


class User:
    def __init__(self, workspace, folder, site):
        self.workspace, self.home, self.folder, self.site = workspace, workspace.home, folder, site
        self.file = write_stack_file(folder / "Pulumi.mine.yaml", OWN[site])
        file = StackFile(self.file)
        overlay.apply(self.home, file)
        self.file.write_text(file.text())
        self.config = config.parse(file.settings(), default_name="mine")
        provision.records(self.home, self.config)
        (folder / "bin").mkdir()
        self.environment = {
            **workspace.environment("mine"),
            "PROXMOX_VE_API_TOKEN": proxmox.TOKEN,
            "XDG_STATE_HOME": str(folder / "state"),
        }
        self.environment["PATH"] = f"{folder / 'bin'}{os.pathsep}{self.environment['PATH']}"
        self._runs = 0

    def install(self, name, script):
        (self.folder / "bin" / name).write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def start(self, *words, **options):
        self._runs += 1
        self._screen, self._report = (self.folder / f"{kind}-{self._runs}" for kind in ("screen", "report"))
        if words[:1] != ("clean-up",):
            words = (self.site, self.file, *(["--address", ADDRESS] if self.site == "proxmox" else []), *words)
        command = self.workspace.command(ROOT / "bin/test", "--live", *words, "--report", self._report)
        with self._screen.open("w") as screen:
            streams = {"stdin": subprocess.PIPE, "stdout": screen, "stderr": screen, **options}
            return subprocess.Popen(command, env=self.environment, text=True, start_new_session=True, **streams)

    def run(self, *words, typed="", status):
        self.expect(self.start(*words), status, typed)

    def expect(self, process, status, typed=""):
        process.communicate(typed, timeout=3000)
        assert process.returncode == status, self.screen[-8000:]
        assert "Traceback" not in self.screen

    def wait_for(self, text):
        eventually(lambda: text in self.screen)

    @property
    def screen(self):
        return self._screen.read_text()

    @property
    def report(self):
        return self._report.read_text()

    @property
    def results(self):
        rows = [line.split(" | ") for line in self.report.splitlines() if line.startswith("| ")]
        return {step.removeprefix("| "): result for step, result, _ in rows[1:]}

    @property
    def kept(self):
        return list(self.folder.glob("state/keelyard/live/*"))

    def at_cloud(self):
        """By the stand-ins' own records."""
        made = [item for item in self.home.read("hetzner").get("items", {}).values() if not item.get("provided")]
        vms = [vm["config"] for vm in self.home.read("proxmox").get("vms", {}).values()]
        return sorted(item.get("name", item.get("kind")) for item in [*made, *vms] if not item.get("template"))

    def set_faults(self, **faults):
        with self.home.edit("faults") as current:
            current.clear()
            current.update(faults)
