"""The token, and the few questions that a preview asks Hetzner's API."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hcloud
import pulumi
import requests

from ..config import ConfigError, Problem
from ..config.errors import refuse
from ..engine.private import wait_for
from ..failure import Failure
from . import credentials


class Unreachable(Exception):
    """The API gave no answer. A check that meets this only warns."""


class Account:
    def __init__(self, provider: Any = None) -> None:
        """The questions go to the same project as `provider`'s calls, if the user has given one."""
        self.token: str = (provider and wait_for(provider.token)) or credentials.token()
        self.endpoint = (provider and wait_for(provider.endpoint)) or pulumi.Config("hcloud").get("endpoint")
        refuse(credentials.problems(self.token))
        address = self.endpoint or os.environ.get("HCLOUD_ENDPOINT") or "https://api.hetzner.cloud/v1"
        self._client = hcloud.Client(self.token, address, "keelyard", timeout=5)
        self._failure = ""
        self._answers: dict[str, dict[str, Any]] = {}

    @property
    def token_for_provider(self) -> str | None:
        """One that the provider can read from the environment stays out of the state."""
        return None if self.token == os.environ.get("HCLOUD_TOKEN") else self.token

    def ask(self, path: str, **query: str | int) -> dict[str, Any]:
        """Each question is asked once. An id that doesn't exist gives an empty answer."""
        if (question := f"{path} {query}") not in self._answers:
            self._answers[question] = self._get(path, query)
        return self._answers[question]

    def every(self, path: str, **query: str) -> list[dict[str, Any]]:
        """All the pages of a list."""
        items, page = [], 1
        while page:
            answer = self.ask(path, **query, page=page, per_page=50)
            items += answer[path.rpartition("/")[2]]
            page = answer["meta"]["pagination"]["next_page"]
        return items

    def _get(self, path: str, query: dict[str, str | int]) -> dict[str, Any]:
        try:
            if not self._failure:
                return dict(self._client.request("GET", path, params=query))
        except hcloud.APIException as error:
            if error.code == "unauthorized":
                raise ConfigError(
                    [Problem("hcloud:token", f"Hetzner does not accept it. {credentials.SET_TOKEN}")]
                ) from None
            if error.code == "not_found" and path.rpartition("/")[2].isdigit():
                return {}
            self._failure = error.message
        except requests.RequestException as error:
            self._failure = type(error).__name__
        raise Unreachable(f"Hetzner's API did not answer ({self._failure})")

    def status_of(self, server: int) -> str:
        with self._as_failure():
            return str(self._client.request("GET", f"/servers/{server}")["server"]["status"])

    def act(self, server: int, action: str, **arguments: object) -> None:
        """Returns once Hetzner has finished."""
        with self._as_failure():
            # The client sends a request again that has timed out, and the second would be refused.
            path = f"/servers/{server}/actions/{action}"
            begun = self._client.request("POST", path, json=arguments, timeout=120)["action"]
            self._client.actions.get_by_id(begun["id"]).wait_until_finished(max_retries=1800)

    @contextmanager
    def _as_failure(self) -> Iterator[None]:
        try:
            yield
        except (hcloud.HCloudException, requests.RequestException) as error:
            raise Failure(f"Hetzner's API said: {error}") from None

    def zone(self, domain: str) -> dict[str, Any]:
        labels = domain.split(".")
        for start in reversed(range(len(labels) - 1)):
            if found := self.every("/zones", name=".".join(labels[start:])):
                return found[0]
        remedy = (
            "Create it under DNS in Hetzner's console, and delegate the domain to it. To do without a zone, "
            "set hetzner.certificate to one of your own and hetzner.dnsRecords to false"
        )
        raise ConfigError([Problem("hetzner.domain", f"this project has no DNS zone that holds {domain}. {remedy}")])

    def certificate_id(self, name: str) -> int:
        if found := self.ask("/certificates", name=name)["certificates"]:
            return int(found[0]["id"])
        remedy = "Correct the name, or remove it to have one issued"
        raise ConfigError([Problem("hetzner.certificate", f"this project has no certificate named {name}. {remedy}")])


def find_certificate(account: Account, name: str) -> int:
    try:
        return int(name) if name.isdigit() else account.certificate_id(name)
    except Unreachable as why:
        if not pulumi.runtime.is_dry_run():
            raise ConfigError(
                [Problem("hetzner.certificate", f"can't be looked up: {why}. Try again, or give its id")]
            ) from None
        pulumi.log.warn(f"{why}, so this preview shows the certificate {name} with a made-up id.")
        return -1
