"""Tables and colours."""

import re

import pytest

from components.cli import status
from components.live.health.finding import Finding

WHOLE = {
    "cluster": "dev",
    "version": "1.37.3",
    "healthy": False,
    "machines": [
        {"name": "dev-control-1", "role": "control-plane", "state": "Ready", "version": "1.37.3"},
        {"name": "dev-general-1", "role": "worker", "state": "NotReady", "version": "1.37.3", "needsReboot": True},
    ],
    "links": [],
    "etcd": None,
    "addons": [{"name": "kube-system/coredns", "ready": 1, "wanted": 2}],
    "keys": [{"key": "ca", "setting": "kubernetes.caRotation", "days": 400, "unfinished": "drop"}],
}


@pytest.fixture
def screen(monkeypatch):
    def shown(*, is_terminal, **variables):
        monkeypatch.setattr("sys.stdout.isatty", lambda: is_terminal)
        for name, value in {"TERM": "xterm", "NO_COLOR": "", **variables}.items():
            monkeypatch.setenv(name, value)
        return "\n".join(status._screen(WHOLE, [Finding("dev-general-1", "It is NotReady.")]))

    return shown


def test_a_terminal_gets_the_same_text_in_colours(screen):
    coloured = screen(is_terminal=True)
    for code, text in ((32, "Ready"), (31, "NotReady"), (33, "pending"), (31, "1/2"), (31, "dev-general-1")):
        assert f"\x1b[{code}m{text}\x1b[0m" in coloured
    assert "400 days" in coloured and "\x1b[31munfinished: drop is next" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == screen(is_terminal=False)


@pytest.mark.parametrize("variables", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colours_can_be_turned_off(screen, variables):
    assert "\x1b" not in screen(is_terminal=True, **variables)
