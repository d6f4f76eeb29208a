"""Keeps one comment on a pull request. GitHub and Gitea share these calls."""

from collections.abc import Iterator
from typing import Any

import requests

# The accounts that the two forges' own workflow tokens act as. Such a token may not ask who it is.
_WORKFLOW_ACCOUNTS = ("github-actions[bot]", "gitea-actions")


class PullRequest:
    def __init__(self, api: str, repository: str, number: int, token: str) -> None:
        self._api, self._issues, self._number = api, f"{api}/repos/{repository}/issues", number
        self._session = requests.Session()
        self._session.headers["Authorization"] = f"token {token}"

    def _call(self, method: str, url: str, **options: Any) -> requests.Response:
        response = self._session.request(method, url, timeout=30, **options)
        response.raise_for_status()
        return response

    def _comments(self) -> Iterator[Any]:
        url: str | None = f"{self._issues}/{self._number}/comments?per_page=100"
        while url and url.startswith(self._api):
            response = self._call("GET", url)
            yield from response.json()
            url = response.links.get("next", {}).get("url")

    def _own_accounts(self) -> tuple[str, ...]:
        response = self._session.get(f"{self._api}/user", timeout=30)
        return (response.json()["login"],) if response.ok else _WORKFLOW_ACCOUNTS

    def keep_comment(self, marker: str, body: str) -> None:
        """Anyone can paste the marker, so only this account's comments count."""
        accounts = self._own_accounts()
        for comment in self._comments():
            if comment["body"].startswith(marker) and comment["user"]["login"] in accounts:
                self._call("PATCH", f"{self._issues}/comments/{comment['id']}", json={"body": body})
                return
        self._call("POST", f"{self._issues}/{self._number}/comments", json={"body": body})
