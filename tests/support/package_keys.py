"""Copies of one signing key with different expiry dates, as repositories of different ages serve them."""

import re
import time

from tools.sandbox.internet import authority
from tools.sandbox.shell import run


def dated_copy(gpg, fingerprint, signed_at, seconds):
    """The public key, as its owner would publish it at that time with that much life left."""
    run(*gpg, "--faked-system-time", f"{signed_at}!", "--quick-set-expire", fingerprint, f"seconds={seconds}")
    return run(*gpg, "--armor", "--export", fingerprint)


def copies_of_the_sandboxes(folder):
    """One that has just expired, and one that has just been renewed."""
    fingerprint, now = authority.package_key_fingerprint(), int(time.time())
    with authority.gpg() as gpg:
        run(*gpg, "--import", authority.package_key().with_name("secret.asc"))
        made = int(re.findall(r"^pub:(?:[^:]*:){4}(\d+)", run(*gpg, "--with-colons", "--list-keys"), re.MULTILINE)[0])
        (folder / "expired.key").write_text(dated_copy(gpg, fingerprint, made + 1, now - made - 2))
        (folder / "renewed.key").write_text(dated_copy(gpg, fingerprint, now, 86400))
    return folder / "expired.key", folder / "renewed.key"
