"""The image of cluster-autoscaler: our stand-in, on the nodes' Python. It is assembled when a node first pulls it."""

from pathlib import Path

from .. import cache
from ..tools import debian
from . import authority
from .oci import Layer, Registry

_NAME = "autoscaling/cluster-autoscaler"
REPOSITORY = f"registry.k8s.io/v2/{_NAME}/"
_TAG = "any"
_PYTHON = "python3.13"
_AUTHORITIES = "etc/ssl/certs/ca-certificates.crt"


def _own_files() -> dict[str, Path]:
    modules = sorted((Path(__file__).parents[1] / "autoscaler").glob("*.py"))
    return {
        "cluster-autoscaler": Path(__file__).parent / "files/cluster-autoscaler",
        _AUTHORITIES: authority.certificate(),
        **{f"usr/lib/{_PYTHON}/autoscaler/{module.name}": module for module in modules},
    }


def _python() -> Layer:
    rootfs = debian.system() / "rootfs"
    program, library = rootfs / "usr/bin" / _PYTHON, rootfs / "usr/lib" / _PYTHON
    modules = (file for file in library.rglob("*") if file.suffix in (".py", ".so") and not file.is_symlink())
    files = {str(file.relative_to(rootfs)): file for file in modules}
    files |= debian.libraries(program, *library.glob("lib-dynload/_ssl.*"))
    files |= {"usr/bin/python3": program, f"lib64/{debian.LOADER}": rootfs / debian.LIBRARIES / debian.LOADER}
    return Layer(files, {"usr/lib/ssl/cert.pem": f"/{_AUTHORITIES}"})


def image() -> Path:
    def fill(folder: Path) -> None:
        layers = [_python(), Layer(_own_files())]
        Registry(folder).add(f"registry.k8s.io/{_NAME}:{_TAG}", layers, command=["/cluster-autoscaler"])

    sources = (Path(__file__), Path(__file__).with_name("oci.py"), *_own_files().values())
    recipe = cache.digest(debian.system().name, *(file.read_bytes() for file in sources))
    return cache.folder(f"images/autoscaler-{recipe}", "assembling the autoscaler's image", fill)


def find(address: str) -> Path | None:
    """The file for an address in the repository. Every tag names the same image."""
    kind, _, reference = address.removeprefix(REPOSITORY).partition("/")
    if kind not in ("manifests", "blobs") or "/" in reference:
        return None
    file = image() / REPOSITORY / kind / (reference if reference.startswith("sha256:") else _TAG)
    return file if file.is_file() else None
