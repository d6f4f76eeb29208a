"""Runs the stand-in for one provider: `NAME VERSION`, then whatever the engine adds."""

import importlib
import os
import signal
import sys

from ..home import Home
from .server import serve

_STAND_INS = {
    "command": (".command", "CommandPlugin"),
    "hcloud": ("..hetzner.plugin", "HetznerPlugin"),
    "kubernetes": (".kubernetes", "KubernetesPlugin"),
    "proxmoxve": ("..proxmox.plugin", "ProxmoxPlugin"),
}

if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    module, name = _STAND_INS[sys.argv[1]]
    serve(getattr(importlib.import_module(module, __package__), name)(Home.current()), sys.argv[2], sys.argv[-1])
