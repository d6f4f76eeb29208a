"""JSON over HTTP, to Hetzner and to Kubernetes."""

import json
import os
import ssl
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from . import Record

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Failed(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def _reason(refusal: HTTPError) -> str:
    try:
        body = json.load(refusal)
    except ValueError:
        return str(refusal)
    return f"{body['error']['message']} ({body['error']['code']})" if "error" in body else str(body.get("message"))


class Client:
    def __init__(self, address: str, token: Callable[[], str], authority: Path | None = None) -> None:
        self._address, self._token = address, token
        context = ssl.create_default_context(cafile=authority)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Go asks less of a certificate's extensions
        self._opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))

    def call(self, method: str, path: str, body: Record | None = None) -> Record:
        headers = {"Authorization": f"Bearer {self._token()}", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        try:
            with self._opener.open(Request(self._address + path, content, headers, method=method), timeout=60) as reply:
                answer: Record = json.load(reply)
        except HTTPError as refusal:
            raise Failed(_reason(refusal), refusal.code) from None
        except (OSError, HTTPException) as error:
            raise Failed(f"{method} {self._address}{path}: {error}") from None
        return answer


def in_cluster() -> Client:
    if "KUBERNETES_SERVICE_HOST" not in os.environ or not (_ACCOUNT / "token").exists():
        raise Failed("there is no service account's token")
    address = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    return Client(address, (_ACCOUNT / "token").read_text, _ACCOUNT / "ca.crt")
