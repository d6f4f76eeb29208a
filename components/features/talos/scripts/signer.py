#!/usr/bin/env python3
"""Installed on each control plane. It gives Talos nodes their certificates, each for its own name and address alone.

It plays Talos' trustd, which signs the certificate of a worker's own API, and it approves the kubelets' requests. A
node is known by its entry in the cluster. It needs Python 3.10, and Debian's or Ubuntu's grpcio and cryptography.

Usage: talos-signer SETTINGS CREDENTIAL NAME_OR_ADDRESS...
"""

import base64
import datetime as dt
import hashlib
import hmac
import http.client
import ipaddress
import json
import os
import ssl
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Json = dict[str, Any]
PORT = 50001
_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
_ENTRIES = "/api/v1/namespaces/kube-system/configmaps?labelSelector=keelyard/talos-of"
_CLIENT, _SERVING = "kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"
_DAY = dt.timedelta(days=1)  # Talos asks again after half of it
_NOBODY = 65534
_PEM = serialization.Encoding.PEM


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _subject(request: x509.CertificateSigningRequest, part: x509.ObjectIdentifier) -> list[object]:
    return [one.value for one in request.subject.get_attributes_for_oid(part)]


def _other_names(request: x509.CertificateSigningRequest) -> list[x509.GeneralName]:
    values = (extension.value for extension in request.extensions)
    return [name for value in values if isinstance(value, x509.SubjectAlternativeName) for name in value]


class Authority:
    def __init__(self, certificate: str, key: str) -> None:
        self.text = certificate.encode()
        self._subject = x509.load_pem_x509_certificate(self.text).subject
        self._key: Any = serialization.load_pem_private_key(key.encode(), None)

    def issue(self, key: Any, names: Sequence[str], life: dt.timedelta) -> bytes:
        """Issues a server's certificate. It has no organisation, which Talos would read as a role."""
        now = dt.datetime.now(dt.timezone.utc)  # noqa: UP017
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, names[0])])
        builder = x509.CertificateBuilder(self._subject, subject, key, x509.random_serial_number())
        builder = (
            builder.not_valid_before(now - _DAY)
            .not_valid_after(now + life)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.KeyUsage(True, False, False, False, False, False, False, False, False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectAlternativeName([_general_name(name) for name in names]), critical=False)
        )
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _field(number: int, content: bytes) -> bytes:
    """Writes a field of a Protocol Buffers message. The two messages here have nothing but fields of bytes."""
    length, written = len(content), bytearray([number << 3 | 2])
    while length > 127:
        written.append(length & 127 | 128)
        length >>= 7
    return bytes([*written, length]) + content


def _request_in(message: bytes) -> x509.CertificateSigningRequest:
    """Reads the message's only field, which is PEM and so shows where it begins."""
    request = x509.load_pem_x509_csr(message[message.index(b"-----BEGIN") :])
    if not request.is_signature_valid:
        raise ValueError("its signature is wrong")
    return request


class Trustd:
    """Serves SecurityService/Certificate (siderolabs/talos: api/security/security.proto)."""

    def __init__(self, authority: Authority) -> None:
        self._authority = authority
        self.entries: Sequence[Json] = ()  # as they were last read, so it goes on while the API is away

    def certificate(self, message: bytes, context: Any) -> bytes:
        def refuse(code: Any, why: str) -> Any:
            print(f"Refused {context.peer()}: {why}.")
            context.abort(code, why)

        shown = hashlib.sha256(dict(context.invocation_metadata()).get("token", "").encode()).hexdigest()
        matching = [entry for entry in self.entries if hmac.compare_digest(entry["machineTokenSha256"], shown)]
        if not matching:
            refuse(grpc.StatusCode.UNAUTHENTICATED, "no Talos node of this cluster has that token")
        name, address = matching[0]["node"], matching[0]["address"]
        if context.peer().rpartition(":")[0] != f"ipv4:{address}":
            refuse(grpc.StatusCode.PERMISSION_DENIED, f"that token is only for {name}, at {address}")
        try:
            request = _request_in(message)
        except ValueError as error:
            refuse(grpc.StatusCode.INVALID_ARGUMENT, f"that is no request for a certificate: {error}")
        if _subject(request, NameOID.COMMON_NAME) != [name]:
            refuse(grpc.StatusCode.PERMISSION_DENIED, f"that token is only for the name {name}")
        # Talos also asks for every other address that it has, such as those of IPv6. They are left out.
        issued = self._authority.issue(request.public_key(), [name, address], _DAY)
        print(f"Signed for {name}.")
        return _field(1, self._authority.text) + _field(2, issued)

    def serve(self, listen_at: str, names: Sequence[str]) -> Any:
        key = ec.generate_private_key(ec.SECP256R1())
        own = self._authority.issue(key.public_key(), ["trustd", *names], 20 * 365 * _DAY)
        private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        methods = {"Certificate": grpc.unary_unary_rpc_method_handler(self.certificate)}
        handler = grpc.method_handlers_generic_handler("securityapi.SecurityService", methods)
        server = grpc.server(ThreadPoolExecutor(2), [handler], options=[("grpc.max_receive_message_length", 65536)])
        server.add_secure_port(f"{listen_at}:{PORT}", grpc.ssl_server_credentials([(private, own)]))
        server.start()
        return server


def _fault_in(spec: Json, entry: Json) -> str:
    """Says why a request of this node, or of its token, is not for that node alone."""
    name, is_bootstrap = entry["node"], spec["username"] == entry["bootstrapUser"]
    if spec["signerName"] != (_CLIENT if is_bootstrap else _SERVING):
        return "The token may only ask for a kubelet's client certificate."
    try:
        request = x509.load_pem_x509_csr(base64.b64decode(spec["request"]))
        others = _other_names(request)
    except (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        return "It can't be read."
    subject = _subject(request, NameOID.COMMON_NAME), _subject(request, NameOID.ORGANIZATION_NAME)
    if subject != ([f"system:node:{name}"], ["system:nodes"]):
        return f"It is not for system:node:{name}, in the group system:nodes."
    allowed = [] if is_bootstrap else [x509.DNSName(name), _general_name(entry["address"])]
    if any(other not in allowed for other in others):
        return f"It has other names than {name} and {entry['address']}."
    usages = {"digital signature", "key encipherment", "client auth" if is_bootstrap else "server auth"}
    return "" if usages.issuperset(spec["usages"]) else "It asks for other uses than a kubelet's."


def verdict(request: Json, entries: Sequence[Json]) -> Json | None:
    """Returns the condition to give a request, or None if it is for others to decide.

    Kubernetes itself approves a node's renewal of its client certificate.
    """
    spec = request["spec"]
    if request.get("status", {}).get("conditions"):
        return None
    for entry in entries:
        is_serving = spec["username"] == f"system:node:{entry['node']}" and spec["signerName"] == _SERVING
        if is_serving or spec["username"] == entry["bootstrapUser"]:
            fault = _fault_in(spec, entry)
            message = fault or f"It is for {entry['node']} alone."
            return {
                "type": "Denied" if fault else "Approved",
                "status": "True",
                "reason": "Keelyard",
                "message": message,
            }
    return None


class Cluster:
    def __init__(self, endpoint: str, certificate: str, credential_file: str) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=certificate)
        context.load_cert_chain(credential_file)
        self._link = http.client.HTTPSConnection(endpoint, timeout=10, context=context)

    def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        text = json.dumps(body) if body else None
        try:
            self._link.request(method, path, text, {"Content-Type": "application/json"})
            response = self._link.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException):
            self._link.close()
            raise
        if response.status >= 400:
            raise OSError(f"{method} {path} gave {response.status}: {answer[:300]!r}")
        return dict(json.loads(answer))

    def entries(self) -> list[Json]:
        fields = {"node", "address", "machineTokenSha256", "bootstrapUser"}
        return [one["data"] for one in self._call("GET", _ENTRIES)["items"] if fields <= one.get("data", {}).keys()]

    def decide_requests(self, entries: Sequence[Json]) -> None:
        for request in self._call("GET", _REQUESTS)["items"]:
            if condition := verdict(request, entries):
                name = request["metadata"]["name"]
                self._call("PUT", f"{_REQUESTS}/{name}/approval", {**request, "status": {"conditions": [condition]}})
                print(f"{condition['type']} {name}. {condition['message']}")


def main(settings_file: str, credential_file: str, *names: str) -> None:
    settings = json.loads(Path(settings_file).read_text())
    cluster = Cluster(settings["endpoint"], settings["clusterCertificate"], credential_file)
    trustd = Trustd(Authority(settings["certificate"], settings["key"]))
    # It listens to the network, on a machine that has every key of the cluster.
    os.setgroups([])
    os.setgid(_NOBODY)
    os.setuid(_NOBODY)
    server, said = trustd.serve("0.0.0.0", names), ""
    while server.wait_for_termination(timeout=2):  # true while it runs
        try:
            trustd.entries = cluster.entries()
            cluster.decide_requests(trustd.entries)
            said = ""
        except (OSError, ValueError, http.client.HTTPException) as error:
            if said != str(error):
                print(said := str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
