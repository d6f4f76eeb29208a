"""What a first login says when it fails, with the real `ssh` against servers on loopback."""

import contextlib
import socket
import subprocess
import threading

import paramiko
import pytest

from components.ssh import client, script
from tools.sandbox.home import Home
from tools.sandbox.lan import hosts


@pytest.fixture
def listener():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        yield listener


def refuse_every_login(listener):
    class Refusing(paramiko.ServerInterface):
        def get_allowed_auths(self, username):
            return "publickey"

    def serve():
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
            transport = paramiko.Transport(listener.accept()[0])
            transport.add_server_key(paramiko.ECDSAKey.generate())
            transport.start_server(server=Refusing())

    listener.listen()
    threading.Thread(target=serve, daemon=True).start()


def relay(listener, folder, *, pinned=False, may_be_gone=False, gone_if="", goes_on=None, in_place_of_ssh=""):
    key = hosts.key(Home(folder), "login")
    options = f"HostName 127.0.0.1\nPort {listener.getsockname()[1]}\nUser ops\nHostKeyAlias vm\n"
    data = {
        "ALIASES": ["vm"],
        "USERS": ["ops"],
        "SHELLS": ["sh -s"],
        "KEYS": [key.read_text()],
        "SSH_CONFIG": f"Host vm\n{options}StrictHostKeyChecking {'yes' if pinned else 'accept-new'}\n",
        "SSH_OPTIONS": client.OPTIONS,
        "KNOWN_HOSTS": f"vm {key.with_suffix('.pub').read_text()}\n" * pinned,
        "PAYLOAD": "true",
        "START": client.START,
        "PATIENCE": 0,
        "ADVICE": "Some advice.",
        "MAY_BE_GONE": may_be_gone,
        "GONE_IF": gone_if,
    }
    text = script.render(["ssh/scripts/relay.sh"], data)
    result = subprocess.run(["bash", "-s"], input=in_place_of_ssh + text, capture_output=True, text=True, check=False)
    assert in_place_of_ssh or goes_on or "Some advice." in result.stderr
    assert (result.returncode == 0) == (may_be_gone if goes_on is None else goes_on)
    return result.stderr


@pytest.mark.parametrize("may_be_gone", [False, True])
def test_silence(listener, tmp_path, may_be_gone):
    assert "vm: SSH never answered, trying as ops" in relay(listener, tmp_path, may_be_gone=may_be_gone)


def test_a_refused_login(listener, tmp_path):
    refuse_every_login(listener)
    assert "vm: SSH answered, but refused the login as ops" in relay(listener, tmp_path)


def test_another_host_key(listener, tmp_path):
    refuse_every_login(listener)
    assert "its host key is not the pinned one" in relay(listener, tmp_path, pinned=True)


@pytest.mark.parametrize("refusal", ["sudo: a password is required", "sudo-rs: interactive authentication is required"])
def test_either_sudo_wants_a_password(listener, tmp_path, refusal):
    said = relay(listener, tmp_path, in_place_of_ssh=f"ssh() {{ echo '{refusal}' >&2; return 1; }}\n")
    assert f"vm: ops needs sudo without a password ({refusal})" in said


def ending_with(status):
    return f"ssh() {{ cat >/dev/null; echo {client.START}; return {status}; }}\n"


@pytest.mark.parametrize("ssh", ["", ending_with(69)], ids=["no login", "a login, and no API"])
@pytest.mark.parametrize(("value", "goes_on"), [("", False), ("false", False), ("true", True)])
def test_a_delete_that_needs_an_answer_goes_on_only_if_told(listener, tmp_path, monkeypatch, ssh, value, goes_on):
    monkeypatch.setenv("IS_GONE", value)
    said = relay(listener, tmp_path, may_be_gone=True, gone_if="IS_GONE", goes_on=goes_on, in_place_of_ssh=ssh)
    assert ("Some advice." in said) != goes_on


def test_being_told_that_it_is_gone_excuses_no_other_failure(listener, tmp_path, monkeypatch):
    monkeypatch.setenv("IS_GONE", "true")
    said = relay(listener, tmp_path, may_be_gone=True, gone_if="IS_GONE", goes_on=False, in_place_of_ssh=ending_with(1))
    assert "Going on" not in said
