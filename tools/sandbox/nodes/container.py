"""A machine as runc sees it: systemd with every capability, in a user namespace that owns nothing of the host."""

from pathlib import Path

from ..home import Record
from ..tools.debian import NODE_ROOT_UID

# An overlay can't lie on an overlay, so these get folders of their own.
BOUND_FOLDERS = {"containerd": "/var/lib/containerd", "kubelet": "/var/lib/kubelet"}

_CAPABILITIES = """
    AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER
    FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE
    NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE
    SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM
"""
_MOST_PROCESSES = 8192


def specification(folder: Path, cgroup: str, memory_mib: int) -> Record:
    def mount(destination: str, kind: str, source: object, *options: str) -> Record:
        return {"destination": destination, "type": kind, "source": str(source), "options": options}

    capabilities = [f"CAP_{name}" for name in _CAPABILITIES.split()]
    owners = [{"containerID": 0, "hostID": NODE_ROOT_UID, "size": 65536}]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "hostname": "localhost",
        "process": {
            "user": {"uid": 0, "gid": 0},
            "cwd": "/",
            "args": ["/usr/local/sbin/sandbox-boot"],
            "env": ["container=sandbox", "PATH=/usr/sbin:/usr/bin"],
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
        },
        "mounts": [
            mount("/proc", "proc", "proc"),
            mount("/dev", "tmpfs", "tmpfs", "mode=755"),
            mount("/dev/pts", "devpts", "devpts", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
            mount("/dev/net/tun", "bind", folder / "tun", "bind"),
            mount("/dev/shm", "tmpfs", "shm"),
            mount("/sys", "sysfs", "sysfs", "rw"),  # privileged pods can't mount it otherwise
            mount("/sys/fs/cgroup", "cgroup", "cgroup", "rw"),
            mount("/run", "tmpfs", "tmpfs", "mode=755"),
            mount("/var/lib/cloud/seed/nocloud", "bind", folder / "seed", "bind", "ro"),
            *(mount(place, "bind", folder / name, "bind") for name, place in BOUND_FOLDERS.items()),
        ],
        "linux": {
            "uidMappings": owners,
            "gidMappings": owners,
            "cgroupsPath": cgroup,  # relative, so the caller's own limits still apply
            "resources": {
                "devices": [{"allow": True, "type": "c", "major": 10, "minor": 200, "access": "rw"}],
                "memory": {"limit": memory_mib << 20},
                "pids": {"limit": _MOST_PROCESSES},
            },
            "namespaces": [{"type": kind} for kind in ("user", "pid", "network", "ipc", "uts", "mount", "cgroup")],
        },
    }
