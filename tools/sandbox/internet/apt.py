"""Signed apt repositories, laid out as the real ones are."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from .. import cache
from ..shell import run
from ..tools import debian, go, go_programs, kubernetes
from . import authority

_FILES = Path(__file__).parent / "files"
_STORAGE = "cryptsetup dmsetup nfs-common nfs-kernel-server open-iscsi"


def _package(into: Path, name: str, version: str, files: Mapping[str, Path], extra: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / name
        for place, source in files.items():
            (tree / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, tree / place)
            (tree / place).chmod(0o755 if os.access(source, os.X_OK) else 0o644)
        (tree / "DEBIAN").mkdir(exist_ok=True)
        (tree / "DEBIAN/control").write_text(
            f"Package: {name}\nVersion: {version}\nArchitecture: amd64\nMaintainer: Keelyard sandbox\n"
            f"{extra}Description: {name}\n"
        )
        run("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, into / f"{name}_{version}_amd64.deb")


def _index(repository: Path, component: str | None = None) -> None:
    """Without a component the repository is flat, as pkgs.k8s.io's are."""
    suite = repository / "dists/trixie" if component else repository
    packages = suite / component / "binary-amd64" if component else repository
    packages.mkdir(parents=True, exist_ok=True)
    (packages / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=repository).replace(": ./", ": "))
    fields = f"Origin: Debian\nLabel: Debian\nCodename: trixie\nComponents: {component}\n" if component else ""
    (suite / "InRelease").write_text(authority.clearsign(fields + run("apt-ftparchive", "release", ".", cwd=suite)))


def _key(name: str) -> str:
    recipe = [Path(__file__).read_bytes(), *(path.read_bytes() for path in sorted(_FILES.glob("*.service*")))]
    return f"apt/{name}-{cache.digest(authority.package_key_fingerprint(), debian.system().name, *recipe)}"


def debian_repository(wanted: Iterable[str] = ()) -> Path:
    """Has rclone, gRPC and the packages for storage only if they are wanted, as they take a further download."""
    further = [group for group in (_STORAGE, "rclone", debian.GRPC) if not set(group.split()).isdisjoint(wanted)]

    def make(folder: Path) -> None:
        (folder / "pool").mkdir()
        sources = [debian.system(), *map(debian.extracted, further)]
        for deb in (deb for source in sources for deb in (source / "debs").iterdir()):
            shutil.copy(deb, folder / "pool" / deb.name.replace("%3a", "."))
        _index(folder, "main")

    return cache.folder(_key(f"debian-{cache.digest(*further)}"), "indexing Debian's packages", make)


def kubernetes_programs(version: str) -> dict[str, dict[str, Path]]:
    """The files of each package of pkgs.k8s.io."""
    programs = {
        name: {f"usr/bin/{name}": kubernetes.binary(version, name)} for name in ("kubeadm", "kubelet", "kubectl")
    }
    programs["kubelet"]["usr/lib/systemd/system/kubelet.service"] = _FILES / "kubelet.service"
    programs["kubeadm"]["usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"] = _FILES / "kubelet.service.conf"
    programs["cri-tools"] = {"usr/bin/crictl": go.build(go_programs.CRICTL) / "crictl"}
    plugins = ("bridge", "host-local", "loopback", "portmap")
    programs["kubernetes-cni"] = {f"opt/cni/bin/{name}": debian.unpacked(f"usr/lib/cni/{name}") for name in plugins}
    return programs


def kubernetes_repository(version: str) -> Path:
    def make(folder: Path) -> None:
        versions = {"cri-tools": f"{version.rpartition('.')[0]}.0", "kubernetes-cni": "1.1.1"}
        for name, files in kubernetes_programs(version).items():
            needs = "Depends: iptables, kubernetes-cni, mount, util-linux\n" if name == "kubelet" else ""
            _package(folder, name, f"{versions.get(name, version)}-1.1", files, needs)
        shutil.copy(authority.package_key(), folder / "Release.key")
        _index(folder)

    return cache.folder(_key(f"kubernetes-{version}"), f"packaging Kubernetes {version}", make)


def docker_repository() -> Path:
    def make(folder: Path) -> None:
        files = {f"usr/bin/{path.name}": path for path in go.build(go_programs.CONTAINERD).iterdir()}
        files["usr/sbin/runc"] = debian.unpacked("usr/sbin/runc")
        files["usr/lib/systemd/system/containerd.service"] = _FILES / "containerd.service"
        replaces = "".join(f"{field}: containerd, runc\n" for field in ("Conflicts", "Replaces", "Provides"))
        _package(folder, "containerd.io", f"{go_programs.CONTAINERD.version[1:]}-1", files, replaces)
        shutil.copy(authority.package_key(), folder / "gpg")
        _index(folder, "stable")

    return cache.folder(_key("docker"), "packaging containerd 2", make)
