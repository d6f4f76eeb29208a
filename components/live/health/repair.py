"""Carries out the findings' mends. None replaces a machine or loses data."""

from collections.abc import Sequence

from ...failure import Failure
from ...ssh.shell import Shell
from ..access import Access
from . import etcd_space
from .finding import Finding
from .objects import as_list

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
    return list(dict.fromkeys(one.mend.target for one in findings if one.mend and one.mend.verb == verb))


async def mend_machine(access: Access, shell: Shell, name: str, findings: Sequence[Finding]) -> None:
    files = _targets(findings, "put back")
    readers = (unit for start, unit in _READERS.items() if any(path.startswith(start) for path in files))
    restarts = list(dict.fromkeys([*readers, *_targets(findings, "restart")]))
    units, sysctls = sorted(_targets(findings, "start")), _targets(findings, "set")
    if files or restarts or units or sysctls:
        script = "live/health/scripts/mend.sh"
        await shell.on(access.host(name), script, FILES=files, SYSCTLS=sysctls, UNITS=units, RESTARTS=restarts)


async def mend_cluster(access: Access, shell: Shell, findings: Sequence[Finding]) -> None:
    if _targets(findings, "compact"):
        await etcd_space.make_room(access, shell, [*access.control_planes])
    api, objects = access.api(shell), [one.mend.applied for one in findings if one.mend and one.mend.applied]
    for manager in dict.fromkeys(one.manager for one in objects):
        # Under Pulumi's own field manager, so that its next run finds nothing changed.
        own = sorted(
            (one.manifest for one in objects if one.manager == manager), key=lambda m: m["kind"] != "Namespace"
        )
        shell.say(f"applying {', '.join(manifest['kind'] for manifest in own)}")
        flags = ("--server-side", "--force-conflicts", "--validate=false", f"--field-manager={manager}")
        if not (answer := await api.kubectl("apply", *flags, "-f", "-", stdin=as_list(own), seconds=60)).succeeded:
            raise Failure(f"The API did not take an add-on's object: {answer.reason}")
    for addon in _targets(findings, "install"):
        await api.run("live/health/scripts/core-addon.sh", ADDON=addon)
