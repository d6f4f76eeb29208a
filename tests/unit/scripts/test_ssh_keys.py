"""The scripts that admit a new SSH key and shut the old one out, on a host that has keys and settings of its own."""

import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from components.engine.login import public_text
from tests.support.used_host import UsedHost

from .test_care import INCLUDE, PROGRAMS

OLD, NEW, OTHER = (public_text(Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32)) for number in range(3))
KEYS, SECOND = "home/.ssh/authorized_keys", "home/.ssh/authorized_keys2"
OWNERS = f"# {OLD} was mine\n{OTHER} laptop\n"
# `processes` has sshd's, and `journal/PID` the log of each.
SESSIONS = """
ps() { if [ "$3" = --ppid ]; then echo "${4}1"; else cat "$ROOT/processes"; fi; }
journalctl() { cat "$ROOT/journal/${5#_PID=}"; }
kill() { note_call kill "$@"; }
ssh-keyscan() { echo "127.0.0.1 $(<"$ROOT/etc/ssh/ssh_host_ed25519_key.pub")"; }
"""


def host_with(folder, files):
    usual = {"etc/ssh/sshd_config": INCLUDE, "etc/ssh/sshd_config.d/own.conf": "", "processes": ""}
    return UsedHost(folder, usual | files)


def run(host, name, **data):
    files = ["ssh/scripts/care.sh", *(f"features/rotation/scripts/{one}.sh" for one in ("lib/login-keys", name))]
    result = host.run(files, programs=PROGRAMS + SESSIONS, SUDO_USER="ops", **data)
    assert result.status == 0, result.stderr
    return result.stdout


def trust(host):
    return run(host, "trust-key", NEW_KEYS=[NEW], OLD_KEYS=[NEW, OLD])


def drop(host, admins=(), revokes=False):
    return run(host, "drop-keys", OLD_KEYS=[OLD], ADMIN_KEYS=list(admins), REVOKES=revokes)


def test_the_new_key_gets_the_old_ones_options_once_and_the_owners_lines_stay(tmp_path):
    options = 'from="10.0.0.0/8",environment="A=b \\"c\\" $HOME"'
    host = host_with(tmp_path, {KEYS: f"{OWNERS}{options} {OLD} ci"})
    for _ in range(2):
        trust(host)
        assert host.read(KEYS) == f"{OWNERS}{options} {OLD} ci\n{options} {NEW} keelyard\n"
    for _ in range(2):
        assert drop(host) == ""
        assert host.read(KEYS) == f"{OWNERS}{options} {NEW} keelyard\n"
    assert not (tmp_path / "etc/ssh/keelyard-revoked-keys").exists()


def test_an_admins_line_does_not_count_as_it_goes_when_the_file_drops_it(tmp_path):
    host = host_with(tmp_path, {KEYS: f"{OLD}\n{NEW} keelyard-admin\n"})
    trust(host)
    assert f"{NEW} keelyard\n" in host.read(KEYS)


def test_a_file_that_is_a_link_stays_and_the_next_one_gets_the_key(tmp_path):
    host = host_with(tmp_path, {"store/keys": f"{OLD}\n", "home/.ssh/other": ""})
    (tmp_path / KEYS).symlink_to(tmp_path / "store/keys")
    trust(host)
    drop(host)
    assert (host.read("store/keys"), host.read(SECOND)) == (f"{OLD}\n", f"{NEW} keelyard\n")


def test_the_old_key_goes_from_every_file_unless_the_stack_file_names_it_as_an_admins(tmp_path):
    host = host_with(tmp_path, {KEYS: f"{OLD}\n{NEW}\n{OLD} keelyard-admin\n", SECOND: f"no-pty {OLD} again\n"})
    assert "as ssh.authorizedKeys has it" in drop(host, admins=[OTHER, OLD])
    assert (host.read(KEYS), host.read(SECOND).strip()) == (f"{NEW}\n{OLD} keelyard-admin\n", "")
    drop(host, admins=[OTHER])
    assert host.read(KEYS) == f"{NEW}\n"


def test_a_machine_that_the_stack_made_also_revokes_it(tmp_path):
    host = host_with(tmp_path, {KEYS: f"{OLD}\n{NEW}\n"})
    assert drop(host, revokes=True) == ""
    assert host.read("etc/ssh/sshd_config.d/00-keelyard-revoked.conf") == "RevokedKeys /etc/ssh/keelyard-revoked-keys\n"
    assert host.read("etc/ssh/keelyard-revoked-keys") == f"{OLD}\n"
    assert host.calls() == ["systemctl try-reload-or-restart ssh"]


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_templates_own_list_of_revoked_keys_stays_in_force(tmp_path, is_binary):
    settings = {"etc/ssh/sshd_config": INCLUDE + "RevokedKeys ROOT/etc/ssh/own\n", "etc/ssh/own": OTHER}
    host = host_with(tmp_path, {KEYS: f"{OLD}\n{NEW}\n", **settings})
    own, binary = tmp_path / "etc/ssh/own", tmp_path / "binary"

    def as_binary():
        subprocess.run(["ssh-keygen", "-qk", "-f", binary, own], check=True)
        binary.replace(own)

    if is_binary:
        as_binary()
    assert drop(host, revokes=True) == ""
    assert host.calls() == []
    if not is_binary:
        as_binary()
    for key, status in ((OLD, 1), (OTHER, 1), (NEW, 0)):
        host.write({"key.pub": key})
        assert subprocess.run(["ssh-keygen", "-Qf", own, tmp_path / "key.pub"], check=False).returncode == status


def test_it_warns_where_sshd_would_not_read_the_list(tmp_path):
    host = host_with(tmp_path, {KEYS: f"{OLD}\n{NEW}\n", "etc/ssh/sshd_config": "UsePAM yes\n"})
    assert "cloud-init may add the old SSH key again" in drop(host, revokes=True)
    assert host.read(KEYS) == f"{NEW}\n"


def test_only_the_old_keys_sessions_of_the_login_user_end(tmp_path):
    def accepted(key, user="ops"):
        listed = subprocess.run(["ssh-keygen", "-lf", "-"], input=key, text=True, capture_output=True, check=True)
        return f"Accepted publickey for {user} from 10.0.0.1 port 5 ssh2: ED25519 {listed.stdout.split()[1]}\n"

    journal = {
        10: accepted(OLD) + "pam_unix(sshd:session): session opened\n",
        20: accepted(NEW),
        30: accepted(OLD) + accepted(OTHER),  # its process id was used twice
        40: accepted(OLD, "someone"),
        50: "",
        60: accepted(OLD),
    }
    processes = "".join(
        f"{pid} sshd: {'/usr/sbin/sshd [listener]' if pid == 60 else 'ops [priv]'}\n" for pid in journal
    )
    host = host_with(tmp_path, {"processes": processes, **{f"journal/{pid}": log for pid, log in journal.items()}})
    drop(host)
    assert host.calls() == ["kill 101 10"]


def test_the_host_key_is_replaced_and_only_root_may_read_it(tmp_path):
    file = "etc/ssh/ssh_host_ed25519_key"
    host = host_with(tmp_path, {file: "old\n", f"{file}.pub": f"{OLD}\n"})
    run(host, "switch-host-key", PRIVATE_KEY="new\n", PUBLIC_KEY=NEW)
    assert (host.read(file), host.read(f"{file}.pub")) == ("new\n", f"{NEW}\n")
    assert (tmp_path / file).stat().st_mode & 0o777 == 0o600
    assert host.calls() == ["systemctl try-reload-or-restart ssh"]
