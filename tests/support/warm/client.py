"""Takes Python's place: `SOCKET`, then Python's own arguments. It passes on its streams and signals, and the status."""

# `socket`, `signal`, `json` and `pathlib` would take longer to import than all the rest of a start.
import _signal
import _socket
import marshal
import os
import sys

link = _socket.socket(_socket.AF_UNIX)
link.connect(sys.argv[1])
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
link.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
link.sendall(marshal.dumps((os.getpid(), os.getcwd(), dict(os.environ), sys.argv[2:])))  # noqa: PTH109
for passed_on in (_signal.SIGINT, _signal.SIGTERM):
    _signal.signal(passed_on, lambda number, _: link.send(bytes([number])))
status = link.recv(1)
os._exit(status[0] if status else 1)
