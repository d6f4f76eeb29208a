"""Asks registries, git servers and package repositories what they have. It needs no account anywhere."""

import datetime as dt
import os
import subprocess
import tempfile
from itertools import pairwise
from urllib.parse import urljoin
from urllib.request import parse_http_list, parse_keqv_list

import requests

_SECONDS = 60


class NoAnswerError(Exception):
    pass


def _output(*command: str, stdin: bytes = b"") -> str:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    try:
        result = subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswerError(f"{command[0]}: {error}") from None
    if result.returncode:
        raise NoAnswerError(" ".join(result.stderr.decode(errors="replace").split()))
    return result.stdout.decode(errors="replace")


def _get(url: str, headers: dict[str, str]) -> requests.Response:
    """A registry wants a token even from strangers, and its refusal says where to get one. `headers` keeps it."""
    response = requests.get(url, headers=headers, timeout=_SECONDS)
    scheme, _, fields = response.headers.get("WWW-Authenticate", "").partition(" ")
    if response.status_code == 401 and scheme.lower() == "bearer":
        challenge = parse_keqv_list(parse_http_list(fields))
        granted = requests.get(challenge.pop("realm", ""), params=challenge, timeout=_SECONDS)
        granted.raise_for_status()
        headers["Authorization"] = f"Bearer {granted.json().get('token') or granted.json().get('access_token')}"
        response = requests.get(url, headers=headers, timeout=_SECONDS)
    response.raise_for_status()
    return response


def tags_url(repository: str) -> str:
    host, _, name = repository.partition("/")
    return f"https://{'registry-1.docker.io' if host == 'docker.io' else host}/v2/{name}/tags/list?n=1000"


def image_tags(repository: str) -> list[str]:
    url = tags_url(repository)
    tags: list[str] = []
    headers: dict[str, str] = {}
    while True:
        response = _get(url, headers)
        tags += response.json().get("tags") or []
        if "next" not in response.links:
            return tags
        url = urljoin(response.url, response.links["next"]["url"])


def git_tags(repository: str) -> dict[str, str]:
    """Each tag's commit. For an annotated tag that is on a second line, which ends in ^{}."""
    lines = (line.split("\trefs/tags/") for line in _output("git", "ls-remote", "--tags", repository).splitlines())
    return {name.removesuffix("^{}"): commit for commit, name in lines}


def key_expiries(url: str) -> dict[str, dt.date | None]:
    """For each primary key in the file, by fingerprint. The fields are in GnuPG's doc/DETAILS."""
    with tempfile.TemporaryDirectory() as home:
        gpg = ("gpg", "--batch", "--no-autostart", "--homedir", home, "--with-colons", "--show-keys")
        rows = [line.split(":") for line in _output(*gpg, stdin=_get(url, {}).content).splitlines()]
    return {
        after[9]: dt.datetime.fromtimestamp(int(row[6]), dt.UTC).date() if row[6] else None
        for row, after in pairwise(row for row in rows if row[0] in ("pub", "fpr"))
        if row[0] == "pub"
    }
