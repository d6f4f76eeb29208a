"""The `keelyard` command, on a stack whose steps were recorded."""

import pytest

from tests.support.model import tell
from tests.support.stacks import THREE_CONTROL_PLANES


def test_the_command_refuses_what_it_cannot_do_without_a_traceback(built):
    stack = built(THREE_CONTROL_PLANES)
    for words, expected in (
        (["ssh", "nobody"], "'nobody' is not one of dev-control-1"),
        (["backup", "now", "dev-general-1"], "is not one of dev-control-1, dev-control-2, dev-control-3."),
        (["status", "--cluster", "other"], "with --cluster: dev."),
        (["--stack", "none", "status"], "no stack named 'none'"),
    ):
        result = stack.run("keelyard", *words, succeeds=False)
        assert (result.status, result.stdout) == (2, "")
        assert expected in result.stderr
        assert "Traceback" not in result.stderr


@pytest.mark.long
def test_a_backup_is_taken_by_a_member_or_fails(built):
    stack = built(THREE_CONTROL_PLANES)
    tell(stack, "dev-control-1", is_member=False)
    assert stack.run("keelyard", "backup", "now").stdout.startswith("dev-control-2-")
    assert "took no snapshot" in stack.run("keelyard", "backup", "now", "control-1", succeeds=False).stderr
