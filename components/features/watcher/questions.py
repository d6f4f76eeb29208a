"""Writes the scripts that a watcher may have run, each under the name that it asks for."""

import asyncio
from dataclasses import dataclass, field

from ...live.health import apps, certificates, ignored, objects, protection, survey
from ...live.membership.api import Answer, ApiOverSsh
from ...live.membership.observe import ask_etcd, observe
from ...live.watching import GREETING, question_for
from ...ssh import script
from ...ssh.client import SshHost
from ...ssh.shell import Shell
from ..autoscaling import status as autoscaling
from ..talos import status as talos
from .credential import EXPECTED, Expected

_own = script.files_in("features/watcher/scripts")
_kubeadm = script.files_in("kubeadm/scripts")
_NOWHERE = SshHost("", "", "", "", ())


@dataclass(frozen=True)
class _Listener(ApiOverSsh):
    """Notes what the checks ask, and runs none of it. So the questions are written once, where they are used."""

    scripts: dict[str, str] = field(default_factory=dict)

    async def run(self, *files: str, seconds: int = 300, **data: script.Value) -> tuple[SshHost, str]:
        whole = [*_own("answer"), *_kubeadm("lib/api"), *files]
        self.scripts[question_for(files, data)] = script.render(whole, {**data, "ENDPOINT": self.url})
        return _NOWHERE, ""

    async def kubectl(self, *words: str, stdin: str = "", seconds: int = 15) -> Answer:
        await self.run(*_kubeadm("kubectl"), WORDS=words, INPUT=stdin, LIMIT=seconds, URLS=[])
        return Answer(False, "", "")


async def about_cluster(expected: Expected) -> dict[str, str]:
    access = expected.access(key="")
    api = _Listener(access.url, [], Shell("look"), {})
    await asyncio.gather(
        observe(api, "addons", "kube_proxy", "dns", "volumes"),
        *(ask_etcd(api, node) for node in access.control_planes),
        survey.try_paths(access, api),
        objects.drifted(api, access.objects),
        ignored.all_policies(api),
        ignored.has_enforcer(api),
        ignored.annotations(api),
        apps.list_workloads(api),
        apps.list_pods(api, only_pending=True),
        apps.list_pods(api, only_pending=False),
        protection.look(access, api),
        certificates.look(access, api),
        talos.closed_ports(access, api),
    )
    if access.autoscales:
        await autoscaling.ask(api)
    told = script.render(_own("expected"), {"EXPECTED": expected.model_dump_json()})
    return {**api.scripts, GREETING: "", EXPECTED: told}
