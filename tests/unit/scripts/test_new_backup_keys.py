"""What the programs that handle snapshots do after a rotation of their keys, with the real restic."""

import os
import subprocess

import pytest

from components.live.health.backups import Listing
from tests.support.control_planes import PASSWORDS, SUFFIXES, machines_in, write_program


@pytest.fixture
def machine(tmp_path):
    return machines_in(tmp_path)


def opens(tmp_path, repository, password):
    command = [tmp_path / "bin/restic", "--no-cache", "--no-lock", "--repo", repository, "cat", "config"]
    ran = subprocess.run(command, env={**os.environ, "RESTIC_PASSWORD": password}, capture_output=True, check=False)
    assert ran.returncode == 0 or b"wrong password" in ran.stderr
    return ran.returncode == 0


def listed(control):
    result = control.run("backup", "list")
    assert (result.status, result.stderr) == (0, "")
    return result.stdout.split()


def fetched(control, name):
    assert control.run("backup", "fetch", name, control.folder / "fetched").status == 0
    return (control.folder / "fetched").read_text().split()[-1]


def repositories(control):
    return sorted(path.name for path in control.state.glob("backups*"))


def with_bucket(control, tmp_path, **more):
    control.as_control_plane([], bucket=f"{tmp_path}/bucket", **more)
    assert control.run("backup", "open-s3").status == 0
    return control


def test_the_old_password_opens_nothing_new_and_older_snapshots_move(machine, tmp_path):
    worker, control = machine("worker"), machine("control-1").as_control_plane(["worker"])
    old = control.back_up(1)
    control.as_control_plane(["worker"], rotations=1)
    assert (listed(control), fetched(control, old)) == ([old], "20270101-000000")

    new = control.back_up(2)
    assert repositories(control) == [f"backups{SUFFIXES[1]}"]
    assert worker.held() == listed(control) == [old, new]
    assert fetched(control, old) == "20270101-000000"
    (copy,) = (worker.state / "held").iterdir()
    for repository in (copy, control.state / f"backups{SUFFIXES[1]}"):
        assert [opens(tmp_path, repository, password) for password in PASSWORDS[:2]] == [False, True]
    assert [new, control.back_up(3)] == worker.held()


@pytest.mark.long
def test_a_holder_keeps_its_old_copy_until_it_has_the_new_one(machine):
    worker, control = machine("worker"), machine("control-1").as_control_plane(["worker"])
    old = control.back_up(1)
    control.as_control_plane(["worker"], rotations=1)
    (worker.folder / "off").touch()
    control.run("copy-snapshots", "move")
    (worker.folder / "off").unlink()
    successor = machine("control-2").as_control_plane(["worker"], rotations=2)
    assert successor.fetch(old).status == 0
    assert [old, control.back_up(2)] == worker.held()


@pytest.mark.long
@pytest.mark.parametrize("has_from_repo", [True, False])
def test_the_snapshots_of_control_planes_that_never_got_the_new_keys_are_inherited(machine, tmp_path, has_from_repo):
    worker = machine("worker")
    lost = machine("control-1").as_control_plane(["worker"]).back_up(1)
    leaver = machine("control-2").as_control_plane([])
    handed = leaver.back_up(2)
    if not has_from_repo:
        real = (tmp_path / "bin/restic").rename(tmp_path / "bin/newer-restic")
        older = f'[[ $* != *--from-repo* ]] || exit 1; [[ $* == *--help ]] || exec {real} "$@"'
        write_program(tmp_path / "bin/restic", older)
    heir = machine("control-3").as_control_plane(["worker"], rotations=1)
    assert leaver.as_control_plane([], rotations=1).run("copy-snapshots", "hand-over", "control-3").status == 0
    assert heir.run("copy-snapshots", "inherit").text == ""
    assert worker.held() == [lost, handed]
    assert fetched(heir, lost) == "20270101-000000"


@pytest.mark.long
def test_a_move_that_fails_or_is_killed_loses_nothing_and_stops_no_backup(machine, tmp_path):
    control = machine("control-1").as_control_plane([], keep=5)
    old = control.back_up(1)
    control.as_control_plane([], keep=5, rotations=1)
    new = control.back_up(2, FREE_BLOCKS="150000")
    assert "Its disk is too full" in control.run("copy-snapshots", "take-in", FREE_BLOCKS="150000").stdout
    assert control.run("copy-snapshots", "hand-over", "control-1", FREE_BLOCKS="150000").status == 1

    write_program(tmp_path / "bin/mv", "kill -KILL $PPID")
    assert control.run("copy-snapshots", "take-in").status != 0
    (tmp_path / "bin/mv").unlink()
    assert (len(repositories(control)), listed(control)) == (2, [old, new])

    control.as_control_plane([], keep=5, rotations=2)
    assert control.run("copy-snapshots", "take-in").text == ""
    assert repositories(control) == [f"backups{SUFFIXES[2]}"]
    assert len(list((control.state / f"backups{SUFFIXES[2]}/snapshots").iterdir())) == 2
    assert fetched(control, old) == "20270101-000000"


@pytest.mark.long
def test_the_buckets_older_snapshots_restore_on_a_new_machine_and_expire_by_keep(machine, tmp_path):
    control = with_bucket(machine("control-1"), tmp_path)
    by_hand, first, second = control.back_up(1, "by-hand"), control.back_up(2), control.back_up(3)
    third = with_bucket(control, tmp_path, rotations=1).back_up(4)
    assert not opens(tmp_path, f"{tmp_path}/bucket{SUFFIXES[1]}", PASSWORDS[0])
    fresh = with_bucket(machine("control-2"), tmp_path, rotations=1)
    assert listed(fresh) == [by_hand, first, second, third]  # none goes before the rotation is through
    assert fetched(fresh, first) == "20270102-000000"

    (control.state / "rotated-backups").write_text(f"{SUFFIXES[1]}\n")
    fourth = control.back_up(5)
    assert listed(fresh) == [by_hand, third, fourth]
    assert not (control.state / "emptied-repositories").exists()
    later = [control.back_up(day, "by-hand") for day in (6, 7)]
    assert listed(fresh) == [third, fourth, *later]
    assert not [path for path in (tmp_path / "bucket/data").rglob("*") if path.is_file()]
    assert (control.state / "emptied-repositories").read_text() == f"{tmp_path}/bucket\n"


def test_a_bucket_that_came_after_the_rotation_is_no_gap_but_a_broken_one_is(machine, tmp_path):
    def gaps():
        listing = Listing()
        listing.read_control_plane("control-1", control.run("backup", "list", "details").text)
        return list(listing.gaps)

    control = with_bucket(machine("control-1"), tmp_path, rotations=1)
    assert ([control.back_up(1)], gaps()) == (listed(control), [])
    with_bucket(machine("control-2"), tmp_path)
    (tmp_path / "bucket/config").write_text("damaged" * 20)
    assert gaps() == ["control-1"]
