"""Every way in which a run can end early, with a script in Pulumi's place."""

import os
import shlex
import signal
import subprocess

import pytest

from tests.support.stack import eventually


def calls(user):
    return (user.folder / "calls").read_text().splitlines()[3:]  # after the version, the stack and the preview


def script(user, *files):
    for file in files:
        (user.folder / file).touch()


@pytest.mark.parametrize("typed", ["", "y\n"])
def test_only_a_yes_builds(user, typed):
    user.run(typed=typed, status=2)
    assert user.screen.index("Monthly cost: 12.34 EUR") < user.screen.index("Type yes")
    assert (calls(user), user.kept) == ([], [])


def test_no_cost_is_no_test_even_with_a_yes(user):
    script(user, "no-prices")
    user.run("--yes", status=2)
    assert "gave no cost" in user.screen
    assert "warning: no prices" in user.screen
    assert (calls(user), user.kept) == ([], [])


def test_ctrl_c_at_the_question_leaves_nothing(user):
    process = user.start()
    user.wait_for("Type yes")
    os.killpg(process.pid, signal.SIGINT)
    process.wait(60)
    user.expect(process, 130)
    assert (calls(user), user.kept) == ([], [])


def test_ctrl_c_stops_the_build_and_no_signal_stops_the_clean_up(user):
    script(user, "hold-up", "hold-destroy")
    process = user.start("--yes")
    user.wait_for("up is under way")
    assert user.at_cloud()
    os.killpg(process.pid, signal.SIGINT)
    user.wait_for("destroy is under way")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
        os.killpg(process.pid, number)
    eventually(lambda: user.screen.count("Still cleaning up") == 3)
    (user.folder / "hold-destroy").unlink()
    user.expect(process, 130)
    assert calls(user) == ["up", "up interrupted", "destroy"]
    assert user.results["build one control plane"] == "stopped by SIGINT"
    assert (user.at_cloud(), user.kept) == ([], [])


def test_a_closed_terminal_still_cleans_up_and_reports(user):
    script(user, "hold-up")
    process = user.start("--yes", stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(1, signal.SIG_DFL))
    assert any("up is under way" in line for line in process.stdout)
    process.stdout.close()
    process.send_signal(signal.SIGHUP)
    assert process.wait(60) == 129
    assert "Nothing is left" in user.report
    assert (user.at_cloud(), user.kept) == ([], [])


def test_a_killed_run_is_finished_by_the_command_that_it_printed_but_not_too_soon(user):
    user.environment["SOME_PASSWORD"] = "keelyard"  # a part of the folder's path
    script(user, "hold-up")
    process = user.start("--yes")
    user.wait_for("up is under way")
    finish = shlex.split(user.screen.partition("finish it with:\n")[2].splitlines()[0])[2:]
    user.run(*finish, status=2)
    assert "still under way" in user.screen
    process.kill()
    process.communicate()
    user.run(*finish, status=2)
    os.kill(int(user.screen.partition("kill -INT ")[2].partition("`")[0]), signal.SIGINT)
    eventually(lambda: "up interrupted" in calls(user))
    user.run(*finish, status=0)
    assert (user.at_cloud(), user.kept) == ([], [])


def test_what_the_state_did_not_hold_is_found_and_named(user):
    script(user, "fail-up", "orphan")
    user.run(typed=" YES \n", status=3)
    assert "the reason why up failed" in user.report
    assert user.results["destroy"] == "passed"
    assert f"hcloud ssh-key delete 7   # ssh key {user.kept[0].name}" in user.screen
    assert "NOT finished" in user.report


def test_a_cloud_that_cannot_be_asked_is_not_taken_for_empty(user):
    script(user, "fail-up", "hold-destroy")
    process = user.start("--yes")
    user.wait_for("destroy is under way")
    user.set_faults(apiDown=True)
    (user.folder / "hold-destroy").unlink()
    user.expect(process, 3)
    assert "could not be asked" in user.screen
    assert "Nothing is left" not in user.screen + user.report
    assert user.kept


def test_a_refused_token_stops_it_before_pulumi_runs(user):
    user.environment["HCLOUD_TOKEN"] = "x" * 64
    user.run("--yes", status=2)
    assert "Hetzner does not accept HCLOUD_TOKEN" in user.screen
    assert not (user.folder / "calls").exists()


def test_clean_up_removes_no_other_folder(user):
    user.run("clean-up", user.folder, status=2)
    assert "not the folder of a live test" in user.screen
    assert user.file.exists()


def test_an_address_that_is_in_use_is_refused(user_of):
    user = user_of("proxmox")
    user.install("pulumi", "exit 1")
    user.install("ping", '[ "$2" = 192.168.1.242 ] && echo "1 received"')
    user.run("--yes", status=2)
    assert "something answers at 192.168.1.242" in user.screen
