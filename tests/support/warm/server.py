"""Imports the program and the stand-ins once, and forks for each client at `SOCKET`. It ends when its input does."""

import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil

PACKAGES = ("components", "tools.sandbox.plugins", "tools.sandbox.hetzner", "tools.sandbox.proxmox")
NOT_IN_A_RUN = ("components.cli", "tools.sandbox.plugins.dial", "tools.sandbox.plugins.__main__")


def import_all():
    gc.disable()
    for package in PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.startswith(NOT_IN_A_RUN):
                importlib.import_module(module.name)
    gc.freeze()  # or each fork would copy every page, to sweep it
    gc.enable()


def fork_for_each_client(listener):
    """Returns only in a child, with its client's connection."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        link, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            return link
        link.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def watch(worker, link, has_ended):
    """Passes the client's signals on to the worker, kills it if the client dies, and reports its status."""
    while has_ended not in select.select([link, has_ended], [], [])[0]:
        sent = link.recv(1)
        with suppress(ProcessLookupError):
            os.killpg(worker, sent[0] if sent else signal.SIGKILL)
        if not sent:
            break
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    with suppress(OSError):
        link.send(bytes([status if status >= 0 else 128 - status]))
    os._exit(0)


def run_as(client, folder, environment, words):
    """Does what `python WORDS` would have done in the client's place."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # The program finds `--config-file` on the command lines of the processes above it.
    parents = psutil.Process.parents
    psutil.Process.parents = lambda _: parents(psutil.Process(client))
    if words[0] == "-c":
        sys.argv = ["-c", *words[2:]]
        exec(words[1], {"__name__": "__main__"})
    else:
        sys.argv = words[1:] if words[0] == "-u" else words
        runpy.run_path(sys.argv[0], run_name="__main__")


def main():
    sys.path[0] = str(Path(__file__).parents[3])
    import_all()
    listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
    print("ready")

    link = fork_for_each_client(listener)
    _, streams, _, _ = socket.recv_fds(link, 1, 3)
    with link.makefile("rb") as received:
        request = marshal.load(received)
    has_ended, while_running = os.pipe()
    if worker := os.fork():
        for descriptor in (*streams, while_running):
            os.close(descriptor)
        watch(worker, link, has_ended)
    os.setpgid(0, 0)
    link.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    run_as(*request)


main()
