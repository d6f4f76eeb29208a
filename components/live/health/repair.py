"""Carries out the findings' fixes. None replaces a machine or loses data."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from ...config.kubernetes import KubeProxy
from ...failure import Failure
from ...ssh.client import Say, SshHost, Unreachable
from ...ssh.script import files_in
from ...ssh.shell import Shell
from ...threads import in_thread
from ..access import Access
from ..applied import Applied
from ..membership import crds, kube_proxy
from ..membership.api import Api
from ..membership.apply import Applier
from ..membership.picture import Member, Wanted
from .finding import Finding, Fix, mebibytes
from .findings import RAISE_QUOTA
from .machines import look_at
from .objects import as_list

ReadCrds = Callable[[str, str], Sequence[str]]  # from their name in pins.yaml, and the mirror
_scripts = files_in("live/health/scripts")
_RAISE_QUOTA = ("kubeadm/scripts/lib/node.sh", "kubeadm/scripts/lib/static-pods.sh", *_scripts("raise-quota"))
# Each reads its files only as it starts. Restarting one disturbs no pod.
_READERS = {
    "/etc/containerd/config.toml": "containerd.service",
    "/etc/crio/": "crio.service",
    "/etc/kubernetes/keelyard/kubelet.d/": "kubelet.service",
    "/var/lib/kubelet/": "kubelet.service",
    "/etc/ssh/": "ssh.service",
    "/etc/systemd/resolved.conf.d/": "systemd-resolved.service",
    "/var/lib/keelyard/rules.nft": "keelyard-rules.service",
}


def _targets(findings: Sequence[Finding], verb: str) -> list[str]:
    return list(dict.fromkeys(one.fix.target for one in findings if one.fix and one.fix.verb == verb))


async def fix_machine(access: Access, shell: Shell, name: str, findings: Sequence[Finding]) -> None:
    files = _targets(findings, "put back")
    readers = (unit for start, unit in _READERS.items() if any(path.startswith(start) for path in files))
    restarts = list(dict.fromkeys([*readers, *_targets(findings, "restart")]))
    units, sysctls = sorted(_targets(findings, "start")), _targets(findings, "set")
    if files or restarts or units or sysctls:
        host = access.host(name)
        await shell.on(host, *_scripts("fix"), FILES=files, SYSCTLS=sysctls, UNITS=units, RESTARTS=restarts)


async def _apply(api: Api, objects: Sequence[Applied], say: Say) -> None:
    """Applies each under its own field manager, so that the next run finds nothing changed."""
    for manager in dict.fromkeys(one.manager for one in objects):
        own = [one.manifest for one in objects if one.manager == manager]
        say(f"applying {', '.join(manifest['kind'] for manifest in own)}")
        flags = ("--server-side", "--force-conflicts", "--validate=false", f"--field-manager={manager}")
        if not (answer := await api.kubectl("apply", *flags, "-f", "-", stdin=as_list(own), seconds=60)).succeeded:
            raise Failure(f"The API did not take one of Keelyard's objects: {answer.reason}")


async def put_back(cluster: Applier, fixes: Sequence[Fix], read_crds: ReadCrds) -> None:
    """Puts objects back, each after what it needs. A namespace has its Pod Security before anyone has rights there."""
    api, objects = cluster.api, [fix.applied for fix in fixes if fix.applied]
    for pinned, mirror in dict.fromkeys((one.pinned, one.mirror) for one in objects if one.pinned):
        await crds.install(cluster, await in_thread(read_crds, pinned, mirror))
    if doomed := [fix.applied.manifest for fix in fixes if fix.applied and fix.verb == "recreate"]:
        answer = await api.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=as_list(doomed), seconds=60)
        if not answer.succeeded:
            raise Failure(f"The API did not delete a binding that has another role: {answer.reason}")
    whole = [one for one in objects if not (one.pinned or one.proxy_settings)]
    await _apply(api, [one for one in whole if one.kind == "Namespace"], cluster.say)
    await _apply(api, [one for one in whole if one.kind != "Namespace"], cluster.say)
    for settings in (one.proxy_settings for one in objects if one.proxy_settings):
        await kube_proxy.configure(cluster, KubeProxy().model_dump(by_alias=True), settings)


async def fix_cluster(access: Access, shell: Shell, findings: Sequence[Finding], read_crds: ReadCrds) -> None:
    if _targets(findings, "compact"):
        await make_room(access, shell, [*access.control_planes])
    api = access.api(shell)
    for addon in _targets(findings, "install"):
        await api.run(*_scripts("core-addon"), ADDON=addon)
    cluster = Applier(api, Wanted(access.name, access.version, nodes={}), shell.say)
    await put_back(cluster, [one.fix for one in findings if one.fix], read_crds)


async def make_room(access: Access, shell: Shell, names: list[str], quota: int = 0) -> None:
    """Compacts a full etcd, one member at a time. The members whose quota is below `quota` get that first."""
    quotas = {}
    for name in names:
        facts = await look_at(access, name)
        if "etcd" in facts.failing:
            raise Failure(f"etcd is full, and its member on {name} is not healthy. Fix that first: keelyard status.")
        quotas[name] = facts.etcd_quota
    for name in names:
        if quotas[name] < quota:
            await shell.on(access.host(name), *_RAISE_QUOTA, **access.basics(name), QUOTA=quota)

    async def free(name: str, *, disarm: bool = False) -> str:
        return await shell.on(access.host(name), *_scripts("free-etcd"), **access.basics(name), DISARM=disarm)

    for name in names:
        size, limit = int(await free(name)), max(quota, quotas[name])
        if size > 0.95 * limit:
            raise Failure(
                f"etcd's alarm NOSPACE stays: even compacted, it holds {mebibytes(size)} on {name}, and its quota is "
                f"{mebibytes(limit)}. Set {RAISE_QUOTA} to {2 * max(size, limit)}, and run pulumi up."
            )
    await free(names[0], disarm=True)


async def make_room_in(members: Sequence[Member], access: Access, shell: Shell, quota: int) -> None:
    """Makes room in this stack's members, as only those can be reached. Another stack makes room in its own."""
    if sick := [member.name or member.address for member in members if not member.is_healthy]:
        raise Failure(
            f"etcd has raised the alarm NOSPACE, and no member can be paused while {', '.join(sick)} is not healthy. "
            "Start that node, or take it out of its stack file. Then run pulumi up again."
        )
    if not (names := [member.name for member in members if member.name in access.control_planes]):
        raise Failure("etcd has raised the alarm NOSPACE. Run `keelyard status` in the stack of its control planes.")
    await make_room(access, shell, names, quota)


async def flush_disks(hosts: Iterable[SshHost], say: Say) -> None:
    """Flushes the data disks of drained nodes, as those outlive the machines that are about to be deleted."""
    for host in hosts:
        with suppress(Unreachable):
            await Shell("flush", say, patience=0).on(host, *_scripts("flush"))
