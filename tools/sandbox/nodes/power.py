"""Keeps one machine powered: boots it, and boots it again when it reboots itself."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

from ..home import Home
from .machine import Machine

_SET_CHILD_SUBREAPER = 36


def main(home: str, name: str) -> None:
    machine = Machine(Home(Path(home)), name)
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # runc exits, and this process inherits its child
    while True:
        pid = machine.boot()
        for port in machine.ports:
            if port.delay:
                time.sleep(port.delay)
                machine.plug(port, pid)
        status = os.waitpid(pid, 0)[1]
        # The kernel reports a namespace's reboot as SIGHUP, and its shutdown as SIGINT.
        if os.waitstatus_to_exitcode(status) != -signal.SIGHUP:
            return
        machine.release()


if __name__ == "__main__":
    main(*sys.argv[1:])
