"""Runs the stand-in for one provider: `NAME VERSION`, then whatever the engine adds."""

import importlib.util
import os
import signal
import sys

from ..home import Home

_STAND_INS = {
    "command": (".command", "CommandPlugin"),
    "hcloud": ("..hetzner.plugin", "HetznerPlugin"),
    "kubernetes": (".kubernetes", "KubernetesPlugin"),
    "proxmoxve": ("..proxmox.plugin", "ProxmoxPlugin"),
}


def _skip_the_sdk() -> None:
    """Only its protocol is needed. Importing all of it would make a stand-in start far slower than a real plugin."""
    for package in ("pulumi", "pulumi.runtime", "pulumi.runtime.proto"):
        spec = importlib.util.find_spec(package)
        assert spec
        sys.modules[package] = importlib.util.module_from_spec(spec)


if __name__ == "__main__":
    _skip_the_sdk()
    from .server import serve

    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    module, name = _STAND_INS[sys.argv[1]]
    serve(getattr(importlib.import_module(module, __package__), name)(Home.current()), sys.argv[2], sys.argv[-1])
