"""Writes container images as the static files of a registry: `v2/NAME/manifests/TAG` and `v2/NAME/blobs/DIGEST`."""

import hashlib
import json
import shutil
import struct
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"

_PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"
_NET_BIND_SERVICE = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0).decode("utf-8", "surrogateescape")


@dataclass(frozen=True)
class Layer:
    """Files under `capable/` may bind low ports, as the real ingress-nginx binaries may.

    Those under `setuid/` run as root.
    """

    files: Mapping[str, Path]
    links: Mapping[str, str] = field(default_factory=dict)
    folders: Sequence[str] = ()


class Registry:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._blobs = root / "blobs"
        self._blobs.mkdir(exist_ok=True)

    def add(
        self, image: str, layers: Sequence[Layer | Path], entrypoint: Sequence[str] = (), command: Sequence[str] = ()
    ) -> None:
        """`image` is its full name, as in `registry.k8s.io/pause:3.10`. A layer that is a path is a tar file."""
        host, _, rest = image.partition("/")
        name, _, tag = rest.rpartition(":")
        repository = self._root / host / "v2" / name
        if not repository.exists():
            (repository / "manifests").mkdir(parents=True)
            (repository / "blobs").symlink_to("../" * len(repository.relative_to(self._root).parts) + "blobs")
        stored = [self._store(self._archive(layer), "layer.v1.tar") for layer in layers]
        process = {"Env": [_PATH], "Entrypoint": list(entrypoint), "Cmd": list(command)}
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": process,
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in stored]},
        }
        (self._root / "new").write_text(json.dumps(config))
        described = {"config": self._store(self._root / "new", "config.v1+json"), "layers": stored}
        manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, **described}).encode()
        for reference in (tag, f"sha256:{hashlib.sha256(manifest).hexdigest()}"):
            (repository / "manifests" / reference).write_bytes(manifest)

    def _archive(self, layer: Layer | Path) -> Path:
        """Not compressed: that saves time at both ends."""
        if isinstance(layer, Path):
            return Path(shutil.copy(layer, self._root / "new"))

        def entry(name: str, kind: bytes, mode: int = 0o755) -> tarfile.TarInfo:
            info = tarfile.TarInfo(name)
            info.type, info.mode = kind, mode
            return info

        with tarfile.open(self._root / "new", "w") as archive:
            for name in layer.folders:
                archive.addfile(entry(name, tarfile.DIRTYPE, 0o1777 if name == "tmp" else 0o755))
            for name, source in sorted(layer.files.items()):
                info = entry(name, tarfile.REGTYPE, 0o4755 if name.startswith("setuid/") else 0o755)
                info.size = source.stat().st_size
                if name.startswith("capable/"):
                    info.pax_headers = {"SCHILY.xattr.security.capability": _NET_BIND_SERVICE}
                with source.open("rb") as content:
                    archive.addfile(info, content)
            for name, target in layer.links.items():
                info = entry(name, tarfile.SYMTYPE)
                info.linkname = target
                archive.addfile(info)
        return self._root / "new"

    def _store(self, file: Path, kind: str) -> dict[str, object]:
        with file.open("rb") as content:
            digest = f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
        size = file.replace(self._blobs / digest).stat().st_size
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": size}
