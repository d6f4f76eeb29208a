"""Asks Hetzner. A project has 3,600 requests an hour, which all its clusters and their runs share."""

import ssl
import time
from collections.abc import Callable
from typing import Any

from . import marks
from .https import Api, Json, NotFound

_SERVERS_SECONDS, _STOCK_SECONDS = 9, 60


class Cloud:
    def __init__(self, token: str) -> None:
        self.api = Api("api.hetzner.cloud", ssl.create_default_context(), {"Authorization": f"Bearer {token}"})
        self._answers: dict[str, tuple[float, Any]] = {}

    def _recent(self, question: str, seconds: float, ask: Callable[[], Any]) -> Any:
        if question not in self._answers or time.monotonic() > self._answers[question][0] + seconds:
            self._answers[question] = (time.monotonic(), ask())
        return self._answers[question][1]

    def _all_servers(self) -> list[Json]:
        servers, page = [], 1
        while page:
            answer = self.api.call("GET", f"/v1/servers?label_selector={marks.GROUP}&per_page=50&page={page}")
            servers += answer["servers"]
            page = answer["meta"]["pagination"]["next_page"]
        return servers

    def servers(self) -> list[Json]:
        """Returns the servers of all the project's autoscalers, as they were some seconds ago."""
        return list(self._recent("servers", _SERVERS_SECONDS, self._all_servers))

    def is_gone(self, server: int) -> bool:
        try:
            self.api.call("GET", f"/v1/servers/{server}")
        except NotFound:
            return True
        return False

    def is_sold_out(self, server_type: str, location: str) -> bool:
        path = f"/v1/server_types?name={server_type}"
        kinds = self._recent(path, _STOCK_SECONDS, lambda: self.api.call("GET", path))["server_types"]
        return any(at["name"] == location and at.get("available") is False for one in kinds for at in one["locations"])

    def label(self, server: Json, labels: Json) -> None:
        self.api.call("PUT", f"/v1/servers/{server['id']}", {"labels": labels})
