import os
import signal
import sys
import time

from . import settings
from .clients import Failed, in_cluster
from .cloud import Cloud
from .loop import Autoscaler, log


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # a container's first process has no default for it
    try:
        wanted = settings.read(sys.argv[1:], os.environ)
        autoscaler = Autoscaler(wanted, Cloud(wanted), in_cluster())
    except (settings.Mistake, Failed) as error:
        log(str(error))
        sys.exit(255)
    while True:
        try:
            autoscaler.scan()
        except Failed as error:
            log(f"the scan failed: {error}")
        time.sleep(wanted.flags.scan_interval)


if __name__ == "__main__":
    main()
