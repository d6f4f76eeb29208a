"""A full copy of a stack's decrypted state, and everything in it tried against the stack's own cluster."""

import json
import re
import shlex
import time
from base64 import b64decode, urlsafe_b64encode

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from components.history.packed import unpacked
from components.kubeadm import certificates
from components.kubeadm.identity import Identity

_ISSUER = "https://kubernetes.default.svc.cluster.local"
_PROGRAM = "/var/lib/keelyard/bin/backup"


def _token(key, account):
    def encoded(raw):
        return urlsafe_b64encode(raw).rstrip(b"=").decode()

    claims = {"iss": _ISSUER, "aud": [_ISSUER], "sub": "system:serviceaccount:default:default"}
    claims |= {"exp": int(time.time()) + 600, "kubernetes.io": {"namespace": "default", "serviceaccount": account}}
    signed = ".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "ES256"}, claims))
    signature = serialization.load_pem_private_key(key.encode(), None).sign(signed.encode(), ec.ECDSA(hashes.SHA256()))
    return f"{signed}.{encoded(b''.join(part.to_bytes(32) for part in utils.decode_dss_signature(signature)))}"


class OldKeys:
    """The cluster needs `allowJoin`, whose output has the keys as they are in use."""

    def __init__(self, cluster, control_plane="dev-control-1"):
        self._cluster, self._node = cluster, control_plane
        exported = json.loads(cluster.run("pulumi", "stack", "export", "--show-secrets").stdout)
        (saved,) = (one for one in exported["deployment"]["resources"] if one["urn"].endswith("::cluster-access"))
        self.access = json.loads(unpacked(json.loads(saved["outputs"]["input"]["plaintext"])))
        self.identity = Identity(cluster.outputs()["join"]["identity"])
        self._backup_program = cluster.on_machine(control_plane, f"cat {_PROGRAM}").stdout  # the state has all its data

    def _status(self, url, *words, pair=None):
        """Asks at a control plane's console, from where every port can be reached."""
        script = shlex.join(["curl", "-sk", "-m", "10", "-o", "/dev/null", "-w", "%{http_code}", *words, url])
        if pair:
            script = f"printf %s {shlex.quote(''.join(pair))} >/run/old.pem; {script} --cert /run/old.pem"
        return self._cluster.on_machine(self._node, script, succeeds=None).stdout

    def _minted(self, authority, user, group=None):
        return certificates.client(self.identity.pair(authority), user, group)

    def _kubeconfigs(self):
        kubeconfigs = {"the stack": self.access["operator"], "admin": self.access["kubeconfig"], **self.access["users"]}
        for name, kubeconfig in kubeconfigs.items():
            user = json.loads(kubeconfig)["users"][0]["user"]
            pair = [b64decode(user[f"client-{part}-data"]).decode() for part in ("certificate", "key")]
            yield f"the kubeconfig of {name}", self._status(f"{self.access['url']}/api", pair=pair) == "200"

    def _certificates_and_tokens(self):
        master = self._minted("ca", "anyone", "system:masters")
        account = self._cluster.get("serviceaccount", "default")["metadata"]
        token = _token(self.identity.pair("serviceAccounts").key, {"name": "default", "uid": account["uid"]})
        proxy, as_master = self._minted("front-proxy-ca", "front-proxy-client"), "X-Remote-Group: system:masters"
        yield "a certificate at the scheduler", self._status("https://127.0.0.1:10259/metrics", pair=master) == "200"
        for name, node in self._cluster.outputs()["nodes"].items():
            address = f"https://{node['address']}"
            yield f"a certificate at the kubelet of {name}", self._status(f"{address}:10250/pods", pair=master) == "200"
            if node["role"] != "control-plane":
                continue
            answers = {
                "a certificate at the API": self._status(f"{address}:6443/api", pair=master),
                "a token": self._status(f"{address}:6443/api", "-H", f"Authorization: Bearer {token}"),
                "the front proxy's CA": self._status(
                    f"{address}:6443/api", "-H", "X-Remote-User: anyone", "-H", as_master, pair=proxy
                ),
                "etcd": self._status(f"{address}:2379/version", pair=self._minted("etcd/ca", "anyone")),
            }
            yield from ((f"{what} on {name}", status == "200") for what, status in answers.items())

    def _ssh(self):
        """Each hop is tried by itself, through today's way to it."""
        folder = self._cluster.home.path
        (key,) = self.access["keys"]
        (folder / "old-key").touch(0o600)
        (folder / "old-key").write_text(key)
        for name, (user, block, known_host, jump) in self.access["logins"].items():
            address = re.search(r"HostName (\S+)", block)[1]
            options = [
                "BatchMode=yes",
                "IdentitiesOnly=yes",
                "StrictHostKeyChecking=no",
                "UserKnownHostsFile=/dev/null",
            ]
            options += [f"ProxyCommand=ssh -W %h:%p {jump}"] if jump else []
            words = [f"-o{option}" for option in options]
            tried = self._cluster.run(
                "/usr/bin/ssh",
                "-F",
                "/dev/null",
                "-i",
                folder / "old-key",
                *words,
                f"{user}@{address}",
                "true",
                succeeds=None,
            )
            assert tried.status == 0 or "Permission denied" in tried.stderr, tried.stderr
            yield f"SSH to {name}", tried.status == 0
            offered = self._cluster.on_machine(name, "ssh-keyscan 127.0.0.1").stdout
            yield f"the host key of {name}", known_host.split()[-1] in offered

    def _new_snapshot(self):
        self._cluster.run("keelyard", "backup", "now")
        newest = self._cluster.on_machine(self._node, _PROGRAM).stdout.split()[-1]
        program = f"printf %s {shlex.quote(self._backup_program)} >/run/old-backup; bash /run/old-backup"
        fetched = self._cluster.on_machine(self._node, f"{program} fetch {newest} /dev/null", succeeds=None)
        yield "a new snapshot", fetched.status == 0

    def _new_secret(self):
        name = f"fresh-{time.monotonic_ns()}"
        self._cluster.kubectl("create", "secret", "generic", name, "-n", "kube-public", "--from-literal=a=b")
        stored = self._cluster.etcdctl("get", "/registry/secrets/", "--prefix", "-w", "fields")
        used = set(re.findall(r'^"Value" : "k8s:enc:secretbox:v1:([\w-]+):', stored, re.MULTILINE))
        assert used
        yield "a Secret in etcd", any(f'"{key}"' in self.identity.encryption() for key in used)

    def tried(self):
        """Returns what still works, and what is refused."""
        tries = (self._ssh, self._kubeconfigs, self._certificates_and_tokens, self._new_secret, self._new_snapshot)
        outcomes = {what: works for attempt in tries for what, works in attempt()}
        return [what for what in outcomes if outcomes[what]], [what for what in outcomes if not outcomes[what]]
