"""Talks to Hetzner's API, for the survey and for the steps that change servers."""

import os
from collections.abc import Callable, Iterator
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


def _all_pages(path: str, get: Callable[[dict[str, int]], dict[str, Any]]) -> list[dict[str, Any]]:
    items = []
    page = 1
    while page:
        answer = get({"page": page, "per_page": 50})
        items += answer[path.rpartition("/")[2]]
        page = answer["meta"]["pagination"]["next_page"]
    return items


class Account:
    def __init__(self, provider: Any) -> None:
        """Uses the token and endpoint of `provider`, if the user has given one."""
        self.token: str = (provider and wait_for(provider.token)) or credentials.token()
        self.endpoint = (provider and wait_for(provider.endpoint)) or pulumi.Config("hcloud").get("endpoint")
        refuse(credentials.problems(self.token))
        address = self.endpoint or os.environ.get("HCLOUD_ENDPOINT") or "https://api.hetzner.cloud/v1"
        self._client = hcloud.Client(self.token, address, "keelyard", timeout=5)
        self._failure = ""
        self._answers: dict[str, dict[str, Any]] = {}

    @property
    def token_for_provider(self) -> str | None:
        """Returns the token, or None if the provider finds it in the environment. That keeps it out of the state."""
        return None if self.token == os.environ.get("HCLOUD_TOKEN") else self.token

    def variables(self) -> dict[str, pulumi.Input[str]]:
        """Returns the environment of a script that starts with scripts/api.sh."""
        found: dict[str, pulumi.Input[str]] = {}
        if self.token_for_provider:
            found["SAVED_HCLOUD_TOKEN"] = pulumi.Output.secret(self.token_for_provider)
        if self.endpoint:
            found["HCLOUD_ENDPOINT"] = self.endpoint
        return found

    def ask(self, path: str, **query: str | int) -> dict[str, Any]:
        """Returns the answer to a GET, which it sends only once. An id that doesn't exist gives an empty answer."""
        if (question := f"{path} {query}") not in self._answers:
            self._answers[question] = self._get(path, query)
        return self._answers[question]

    def every(self, path: str, **query: str) -> list[dict[str, Any]]:
        """Returns the items on all the pages of a list."""
        return _all_pages(path, lambda page: self.ask(path, **query, **page))

    def _get(self, path: str, query: dict[str, str | int]) -> dict[str, Any]:
        try:
            if not self._failure:
                return dict(self._client.request("GET", path, params=query))
        except hcloud.APIException as error:
            if error.code == "unauthorized":
                problem = Problem("hcloud:token", f"Hetzner does not accept it. {credentials.SET_TOKEN}")
                raise ConfigError([problem]) from None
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
        """Runs an action on a server, and waits until Hetzner has finished it."""
        with self._as_failure():
            self._carry_out("POST", f"/servers/{server}/actions/{action}", json=arguments)

    def servers_now(self, selector: str) -> list[dict[str, Any]]:
        def get(page: dict[str, int]) -> dict[str, Any]:
            return dict(self._client.request("GET", "/servers", params={"label_selector": selector, **page}))

        with self._as_failure():
            return _all_pages("/servers", get)

    def create_server(self, **arguments: object) -> dict[str, Any]:
        with self._as_failure():
            return dict(self._carry_out("POST", "/servers", json=arguments)["server"])

    def delete_server(self, server: int) -> None:
        with self._as_failure():
            try:
                self._carry_out("DELETE", f"/servers/{server}")
            except hcloud.APIException as error:
                if error.code != "not_found":
                    raise

    def _carry_out(self, method: str, path: str, **body: Any) -> dict[str, Any]:
        # The client sends a request again that has timed out, and the second would be refused.
        answer = self._client.request(method, path, timeout=120, **body)
        self._client.actions.get_by_id(answer["action"]["id"]).wait_until_finished(max_retries=1800)
        return dict(answer)

    @contextmanager
    def _as_failure(self) -> Iterator[None]:
        try:
            yield
        except (hcloud.HCloudException, requests.RequestException) as error:
            raise Failure(f"Hetzner's API said: {error}") from None
