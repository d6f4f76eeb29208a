"""What stands for an image of etcd. Its patch matters, as upgrades and restores depend on it."""

from pathlib import Path

from ..tools import go, go_programs

# The releases that can be built as Go modules: each server, with the clients' release that compiles beside it.
_BUILDS = {
    "3.5.21": "3.5.11",
    "3.5.30": "3.5.11",
    "3.6.5": "3.6.0",
    "3.6.8": "3.6.8",
    "3.6.12": "3.6.9",
    "3.7.4": "3.7.4",
}
_FIRST_WITH_ETCDUTL = (3, 6, 5)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.partition("-")[0].split(".")))


def programs(tag: str) -> dict[str, Path]:
    """The image's files, from the oldest release that is no older than its tag."""
    server = next(version for version in _BUILDS if _numbers(version) >= _numbers(tag))
    built = go.build(go_programs.etcd(server, _BUILDS[server]))
    names = ["etcd", "etcdctl", *(["etcdutl"] if _numbers(tag) >= _FIRST_WITH_ETCDUTL else [])]
    return {f"usr/local/bin/{name}": built / name for name in names}
