"""The way to the live cluster."""

from typing import NamedTuple, Protocol

_PKI = "/etc/kubernetes/pki/etcd"
_ETCDCTL = (
    f"etcdctl --cacert={_PKI}/ca.crt --cert={_PKI}/healthcheck-client.crt --key={_PKI}/healthcheck-client.key "
    "--dial-timeout=2s --command-timeout=4s"
)


class Answer(NamedTuple):
    succeeded: bool
    stdout: str
    stderr: str

    @property
    def reason(self) -> str:
        return self.stderr.strip().rpartition("\n")[2][:300] or "no answer in time"


class Api(Protocol):
    """Each call runs on a control plane."""

    @property
    def url(self) -> str: ...

    async def kubectl(self, *words: str, stdin: str = "", seconds: int = 15) -> Answer: ...

    async def stop_api_server(self, node: str, address: str) -> None: ...

    async def upgrade_core_addons(self) -> None: ...


async def etcdctl(api: Api, node: str, *words: str) -> Answer:
    """In that node's etcd pod. It goes through the API, so it works from a control plane that is not yet a member."""
    return await api.kubectl("exec", "-n", "kube-system", f"etcd-{node}", "--", *_ETCDCTL.split(), *words, seconds=25)
