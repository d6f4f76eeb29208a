"""Upstream's CRDs, downloaded once at their pinned digests."""

import hashlib
import os
from pathlib import Path

from ..failure import Failure
from ..pins import PINS

_REMEDY = "Check that this computer reaches it, or set addons.crdMirror. Then run pulumi up again."


def _download(url: str, sha256: str) -> bytes:
    import requests  # slow to import, and most runs download nothing

    try:
        answer = requests.get(url, timeout=30)
        answer.raise_for_status()
    except requests.RequestException as error:
        raise Failure(f"{url} could not be downloaded: {error}\n{_REMEDY}") from None
    if (found := hashlib.sha256(answer.content).hexdigest()) != sha256:
        remedy = "Nothing was installed from it. Set addons.crdMirror to a place that has the unchanged file."
        raise Failure(f"{url} has the SHA-256 {found}, and Keelyard pins {sha256}. {remedy}")
    return answer.content


def _cached(url: str, sha256: str) -> str:
    file = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keelyard/crds" / sha256
    if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != sha256:
        content = _download(url, sha256)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return file.read_text()


def documents(name: str, mirror: str) -> list[str]:
    crds = PINS.crds[name]
    return [_cached(f"{mirror}/{crds.project}/{crds.tag}/{crds.folder}/{f}", sha) for f, sha in crds.files.items()]
