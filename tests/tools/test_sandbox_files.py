"""What the sandbox makes of a stack file before Pulumi reads it."""

import pytest

from components.config import ConfigError
from tests.support import released
from tests.support.stack import edited
from tests.support.stacks import S3, SMALL, WITH_COPY


def test_the_sandbox_encrypts_test_values_as_pulumi_reads_them_and_the_same_way_each_time(recorded):
    stack = recorded(edited(SMALL, {"backup": WITH_COPY}))
    file = stack.workspace.stack_file("dev")
    stack.configure()
    first = file.read_text()
    stack.configure()
    assert file.read_text() == first
    assert WITH_COPY["password"] not in first
    assert stack.run("pulumi", "config", "get", "--path", "backup.password").stdout.strip() == WITH_COPY["password"]


@pytest.mark.long  # it needs the repository's history, which the workflows do not fetch
def test_the_sandbox_leaves_a_file_that_only_todays_code_refuses_to_an_older_release(recorded, tmp_path):
    settings = edited(SMALL, {"backup": {"s3": S3, "every": 3600}})
    with pytest.raises(ConfigError):
        recorded(settings).configure()
    old = recorded(settings, project=released.checkout(1, tmp_path))
    old.configure()
    assert "hcloud:index:Server dev-control-1 create" in old.run("pulumi", "preview").stdout
