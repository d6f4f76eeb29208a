import signal
from pathlib import Path

from .api import Machined
from .node import Node

_SEED, _DISK = Path("/var/lib/cloud/seed/nocloud"), Path("/system")

if __name__ == "__main__":
    _DISK.mkdir(exist_ok=True)
    (_DISK / "stick").write_text((_SEED / "talos-version").read_text())
    pair = (_SEED / "talos-maintenance.pem").read_bytes()
    machined = Machined(_DISK, Node(), Path("/opt/talos/talosctl"), pair, "0.0.0.0")
    machined.boot()
    signal.pause()
