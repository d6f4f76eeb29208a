"""The cluster's CAs and credentials. They belong to the stack, so nothing depends on any one node."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pulumi import Output, Resource

from ..engine.records import keep_secret
from ..live.keys import Key, Progress
from ..ssh.keys import derive
from . import certificates, settings
from .certificates import Life, Pair

AUTHORITIES = {"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"}
OPERATORS = "kubeadm:cluster-admins"


def client_of(authorities: Mapping[str, Any], user: str, group: str | None = None, life: Life = None) -> Pair:
    """Issues a credential from one generation's CA. A later CA adds its cross-signed certificate."""
    pair = certificates.client(Pair(**authorities["ca"]), user, group, life)
    return Pair(pair.certificate + authorities.get("crossSigned", ""), pair.key)


@dataclass(frozen=True)
class Identity:
    """`kept` is as it is stored. Releases may add keys to it, but never change one.

    After a rotation it also has `newKeys`, with each key's later generations, and `progress`, which says which count.
    """

    kept: dict[str, Any]

    @classmethod
    def generate(cls) -> "Identity":
        authorities = {name: certificates.authority(subject) for name, subject in AUTHORITIES.items()}
        return cls._of(authorities, certificates.signing_key())

    @classmethod
    def _of(cls, authorities: Mapping[str, Pair], service_accounts: Pair) -> "Identity":
        operator = certificates.client(authorities["ca"], "keelyard", OPERATORS)
        return cls(
            {
                **{name: pair._asdict() for name, pair in authorities.items()},
                "operator": operator._asdict(),
                "serviceAccounts": service_accounts._asdict(),
                "seed": secrets.token_hex(32),
            }
        )

    @classmethod
    def adopted(cls, pki: Mapping[str, str], encryption: str | None) -> "Identity":
        """`pki` has the files of /etc/kubernetes/pki.

        Secrets stay encrypted as they are, or not at all: an API server that has yet to restart could not read others.
        """
        authorities = {name: Pair(pki[f"{name}.crt"], pki[f"{name}.key"]) for name in AUTHORITIES}
        kept = cls._of(authorities, Pair(pki["sa.pub"], pki["sa.key"])).kept
        return cls({**kept, "encryption": encryption or settings.encryption(None)})

    def at(self, progress: Mapping[Key, int]) -> "Identity":
        """Returns it as a machine has it after those phases."""
        counts = {key.value: int(count) for key, count in progress.items()}
        return Identity(self.kept | {"progress": self.kept.get("progress", {}) | counts})

    def progress(self, key: Key) -> Progress:
        return Progress(self.kept.get("progress", {}).get(key, 0))

    def generation(self, key: Key, number: int) -> dict[str, Any]:
        keys: dict[str, Any] = self.kept["newKeys"][key][number - 1] if number else self.kept
        return keys

    def encryption(self) -> str:
        first = self.kept.get("encryption") or settings.encryption(self.secret("encryption at rest"))
        progress = self.progress(Key.ENCRYPTION)
        later = [self.generation(Key.ENCRYPTION, number) for number in range(1, progress.newest + 1)]
        return settings.with_later_keys(first, later[: progress.in_use], later[progress.in_use :]) if later else first

    def pair(self, name: str) -> Pair:
        """Returns the CA, or the service accounts' key, that signs now."""
        return Pair(**self.generation(Key.CA, self.progress(Key.CA).in_use)[name])

    def trusted(self, name: str) -> str:
        """Returns the certificates or public keys that are accepted. kubeadm signs with the first."""
        progress = self.progress(Key.CA)
        numbers = dict.fromkeys([progress.in_use, progress.newest, progress.oldest])
        texts = [self.generation(Key.CA, number)[name]["certificate"] for number in numbers]
        return "".join(text.rstrip() + "\n" for text in texts) if len(texts) > 1 else str(texts[0])

    def client(self, user: str, group: str | None = None, life: Life = None) -> Pair:
        """Issues a credential from the newest CA. It works in every phase of the rotation to that CA, and after it."""
        return client_of(self.generation(Key.CA, self.progress(Key.CA).newest), user, group, life)

    @property
    def cluster_id(self) -> str:
        """It comes from the first CA, so a rotation leaves it as it is."""
        return hashlib.sha256(self.kept["ca"]["certificate"].encode()).hexdigest()[:16]

    def secret(self, purpose: str) -> str:
        return base64.b64encode(derive(self.kept["seed"], purpose)).decode()

    def control_plane_files(self) -> dict[str, str]:
        pairs = {name: self.pair(name) for name in AUTHORITIES}
        files = {f"{name}.crt": self.trusted(name) for name in pairs}
        files |= {f"{name}.key": pair.key for name, pair in pairs.items()}
        files["sa.pub"], files["sa.key"] = self.trusted("serviceAccounts"), self.pair("serviceAccounts").key
        if self.progress(Key.CA):
            files[settings.SIGNING_CERTIFICATE] = pairs["ca"].certificate
        return {f"/etc/kubernetes/pki/{name}": text for name, text in files.items()}

    def node_files(self, serving: Pair, is_control_plane: bool) -> dict[str, str]:
        """Returns the secret files of a node whose kubelet serves with that certificate."""
        files = {
            "/var/lib/kubelet/pki/kubelet.crt": serving.certificate,
            "/var/lib/kubelet/pki/kubelet.key": serving.key,
        }
        if is_control_plane:
            files |= self.control_plane_files()
            files[settings.ENCRYPTION_FILE] = self.encryption()
        return files

    def kubeconfig(
        self, cluster: str, url: str, user: str, credential: Pair, server_name: str = "", namespace: str = ""
    ) -> str:
        def encoded(text: str) -> str:
            return base64.b64encode(text.encode()).decode()

        server = {"server": url, "certificate-authority-data": encoded(self.trusted("ca"))}
        server |= {"tls-server-name": server_name} if server_name else {}
        proof = {"client-certificate-data": encoded(credential.certificate), "client-key-data": encoded(credential.key)}
        context = {"cluster": cluster, "user": user} | ({"namespace": namespace} if namespace else {})
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": cluster, "cluster": server}],
            "users": [{"name": user, "user": proof}],
            "contexts": [{"name": cluster, "context": context}],
            "current-context": cluster,
        }
        return json.dumps(document, indent=2) + "\n"

    def operator_kubeconfig(self, cluster: str, url: str, server_name: str = "") -> str:
        """Keelyard's own credential. It is never an output, so rotating the admin's can't lock the stack out."""
        operator = Pair(**self.generation(Key.CA, self.progress(Key.CA).newest)["operator"])
        return self.kubeconfig(cluster, url, "keelyard", operator, server_name)


def keep_identity(
    name: str, parent: Resource, adopted: Identity | None, *, protect: bool
) -> tuple[Output[Identity], Resource]:
    stash = keep_secret(f"{name}-identity", (adopted or Identity.generate()).kept, parent, protect=protect)
    return stash.output.apply(Identity), stash
