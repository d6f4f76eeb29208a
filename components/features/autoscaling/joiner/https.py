"""Calls the two APIs, Hetzner's and the cluster's."""

import http.client
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


class Problem(Exception):
    """Its text goes to the journal, and to `keelyard status`."""


class NotFound(Problem):
    """The API has said so. An API that gives no answer has not."""


@dataclass(frozen=True)
class Api:
    host: str
    context: ssl.SSLContext
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        link = http.client.HTTPSConnection(self.host, timeout=8, context=self.context)
        try:
            link.request(method, path, json.dumps(body) if body else None, {**self.headers, "Content-Type": kind})
            response = link.getresponse()
            answer: Json = json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Problem(f"{self.host} gave no answer: {error}") from None
        finally:
            link.close()
        if response.status >= 300:
            said = answer.get("error", answer).get("message", response.reason)
            raise (NotFound if response.status == 404 else Problem)(f"{self.host} refused {method} {path}: {said}")
        return answer
