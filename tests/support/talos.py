"""Requests for certificates, as a Talos node or its kubelet makes them."""

import base64
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT, SERVING = "kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"


def kubelets_request(signer, node, *others, group="system:nodes"):
    """Returns the `spec` of a CertificateSigningRequest. `others` are its further names and addresses."""
    builder = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string(f"CN=system:node:{node},O={group}"))
    if others:
        names = [x509.IPAddress(ipaddress.ip_address(one)) if one[0].isdigit() else x509.DNSName(one) for one in others]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return {
        "signerName": signer,
        "request": base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode(),
        "usages": ["digital signature", "server auth" if signer == SERVING else "client auth"],
    }
