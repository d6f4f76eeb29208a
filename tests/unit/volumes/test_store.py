"""The repositories and a mover's line to them, with the real restic and rclone. A folder stands for the bucket."""

import io
import os
import shlex
import socket
import subprocess

import pytest

from components.features.volumes.agent import mover, store
from components.features.volumes.agent.kube import Stop
from components.features.volumes.agent.store import Backup, Copy
from tests.support.bucket import served
from tests.support.control_planes import write_program
from tools.sandbox.home import Home
from tools.sandbox.internet import s3
from tools.sandbox.tools import debian

pytestmark = pytest.mark.long

# Runs the script of `kubectl exec` here, with the pod's folders under POD.
KUBECTL = """while [ "$1" != -c ] || [ "$2" = restic ]; do shift; done
script=${2//\\/volumes\\//$POD/volumes/}
exec env -i PATH="$PATH" %s sh -c "${script//\\/cache/$POD/cache}" "${@:3}"
"""


@pytest.fixture
def pod(tmp_path, monkeypatch):
    root = debian.extracted("rclone") / "root"
    programs = {"rclone": debian.command(root / "usr/bin/rclone", root)}
    programs["restic"] = debian.command(debian.unpacked("usr/bin/restic"))
    (tmp_path / "bin").mkdir()
    for name, words in programs.items():
        write_program(tmp_path / "bin" / name, f'exec {shlex.join(words)} "$@"')
    write_program(tmp_path / "bin/kubectl", KUBECTL % debian.unpacked("usr/bin/busybox"))
    variables = {"VOLUMES_KEYS": '{"": "key"}', "VOLUMES_SUFFIX": ""}
    variables |= {"VOLUMES_REMOTE": tmp_path / "bucket", "RCLONE_CONFIG": os.devnull}
    variables |= {"API_SERVER": "https://api", "POD": tmp_path, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    for number in "01":
        (tmp_path / "volumes" / number).mkdir(parents=True)
    return mover.Mover("mover", "shop")


def made(claim):
    (repository := store.of_claim(claim)).make()
    return repository


@pytest.mark.parametrize(
    ("files", "is_hooked", "restored"),
    [
        ([], False, []),
        (["a", "lost+found/b", ".keelyard-backup/stale"], False, ["a"]),
        (["a", ".keelyard-backup/consistent"], True, ["consistent"]),
    ],
)
def test_a_volume_comes_back_as_it_was_or_as_its_hook_left_it(pod, tmp_path, files, is_hooked, restored):
    for file in (tmp_path / "volumes/0" / name for name in files):
        file.parent.mkdir(exist_ok=True)
        file.write_text("canary")
    (tmp_path / "volumes/0").chmod(0o751)
    snapshot, size, root = pod.back_up(repository := made("shop/data"), 60, is_hooked=is_hooked)
    pod.restore(1, repository, snapshot, root)
    target = tmp_path / "volumes/1"
    assert {file.name: file.read_text() for file in target.iterdir()} == dict.fromkeys(restored, "canary")
    assert (size, target.stat().st_mode & 0o777) == (6 * len(restored), 0o751)


def test_a_failure_is_told_in_restics_words(pod):
    with pytest.raises(Stop, match=r"restic said: .*repository does not exist"):
        pod.back_up(store.of_claim("shop/data"), 60, is_hooked=False)


def ask_as_a_mover(settings, path, *flags):
    """Sends one request down a mover's line, and returns the status."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        words = [
            "-s",
            "--noproxy",
            "*",
            "--http2-prior-knowledge",
            "--path-as-is",
            "-o",
            os.devnull,
            "-w",
            "%{http_code}",
        ]
        curl = subprocess.Popen(["curl", *words, *flags, url], stdout=subprocess.PIPE, text=True)
        with listener.accept()[0] as line:
            server = subprocess.Popen(mover.SERVE, stdin=line, stdout=line, env=os.environ | settings)
    status = curl.communicate(timeout=30)[0]
    server.kill()
    server.wait()
    return status


@pytest.fixture
def bucket(pod, tmp_path, monkeypatch):
    home = Home(tmp_path)
    with served(home, 12) as client:
        variables = {"ENDPOINT": home.read("s3")["endpoint"], "ACCESS_KEY_ID": s3.ACCESS_KEY}
        for name, value in (variables | {"SECRET_ACCESS_KEY": s3.SECRET_KEY, "PROVIDER": "Other"}).items():
            monkeypatch.setenv(f"RCLONE_S3_{name}", value)
        monkeypatch.setenv("VOLUMES_REMOTE", ":s3:etcd")
        monkeypatch.delenv("AWS_CA_BUNDLE", raising=False)
        yield client


def test_a_mover_deletes_nothing_and_reaches_nothing_outside_its_repository(bucket):
    settings = made("shop/data").rclone_settings
    bucket.put_object("etcd", "other", io.BytesIO(b"a"), 1)
    assert ask_as_a_mover(settings, "/config") == "200"
    assert ask_as_a_mover(settings, "/config", "-X", "DELETE") == "403"
    assert ask_as_a_mover(settings, "/config", "-d", "other") == "403"
    assert ask_as_a_mover(settings, "/../../../other") == "404"
    without_crypt = {**settings, "RCLONE_CONFIG_REPO_TYPE": "alias"}
    assert ask_as_a_mover(without_crypt, "/../../../other") == "200"


def test_data_is_deleted_once_no_backup_needs_it(pod, tmp_path):
    def copy(claim, name):
        (tmp_path / "volumes/0/file").write_text(name)
        snapshot, size, _ = pod.back_up(made(claim), 60, is_hooked=False)
        return Copy(snapshot, size, name)

    first = {claim: copy(claim, "one") for claim in ("a/changed", "a/deleted", "a/failing")}
    second = {"a/changed": copy("a/changed", "two"), "a/failing": first["a/failing"]}
    store.add(Backup("one", "scheduled", ("a",), first), {})
    store.add(Backup("two", "scheduled", ("a",), second), {"objects": 2})
    store.delete_expired(store.backups(), keep=1)
    (left,) = store.backups()
    assert (left.name, left.namespaces, left.copies, store.content_of(left)) == (
        "two",
        ("a",),
        second,
        {"objects": 2},
    )
    for claim, needed in second.items():
        assert [one["id"] for one in store.of_claim(claim).snapshots()] == [needed.snapshot]
    assert not store.of_claim("a/deleted").exists()


def test_after_new_keys_older_backups_restore_until_they_expire(pod, tmp_path, monkeypatch):
    def copy(claim, name):
        (tmp_path / "volumes/0/file").write_text(name)
        snapshot, size, _ = pod.back_up(made(claim), 60, is_hooked=False)
        return Copy(snapshot, size, name, store.newest_suffix())

    def restored(backup, claim):
        one = backup.copies[claim]
        pod.restore(1, store.of_claim(claim, one.suffix), one.snapshot, root)
        return (tmp_path / "volumes/1/file").read_text()

    root = [str(tmp_path / "volumes/0"), f"{os.getuid()}:{os.getgid()}", "755"]
    monkeypatch.setattr(store, "ROTATED", tmp_path / "rotated")
    first = {claim: copy(claim, "one") for claim in ("a/changed", "a/failing")}
    store.add(Backup("1", "scheduled", ("a",), first), {"objects": 1})
    monkeypatch.setenv("VOLUMES_KEYS", '{"-2": "new key", "": "key"}')
    monkeypatch.setenv("VOLUMES_SUFFIX", "-2")
    store.add(Backup("2", "scheduled", ("a",), first | {"a/changed": copy("a/changed", "two")}), {})

    store.delete_expired(store.backups(), keep=1)  # the rotation is not through
    one, two = store.backups()
    assert (restored(one, "a/changed"), restored(two, "a/changed")) == ("one", "two")
    assert store.content_of(one) == {"objects": 1}
    with monkeypatch.context() as old:
        old.setenv("VOLUMES_KEYS", '{"-2": "key"}')
        assert not store.catalogue().exists() and not store.of_claim("a/changed").exists()

    store.ROTATED.write_text("-2\n")
    store.delete_expired(store.backups(), keep=1)
    assert store.backups() == [two]
    assert restored(two, "a/failing") == "one"
    store.add(Backup("3", "scheduled", ("a",), {}), {})
    store.delete_expired(store.backups(), keep=1)
    assert not [path for path in (tmp_path / "bucket").rglob("*") if path.is_file()]
