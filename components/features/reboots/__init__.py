"""Reboots: once for `maintenance.reboot`, and as updates need them in `maintenance.rebootWindow`."""
