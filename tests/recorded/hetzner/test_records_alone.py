"""`DnsRecords` in a program that has no cluster, as docs/library.md shows it."""

import shutil

from tests.support.stack import ROOT
from tests.support.stacks import TINY

from .test_records import pointing_at, put, records


def test_the_example_makes_two_records_and_destroy_leaves_one_that_someone_has_changed(recorded, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: mine\n")
    (tmp_path / "keelyard").mkdir()
    (tmp_path / "keelyard/components").symlink_to(ROOT / "components")
    shutil.copy(ROOT / "examples/program/dns_records.py", tmp_path / "__main__.py")
    stack = recorded(TINY, project=tmp_path)
    stack.up()
    assert records(stack) == dict.fromkeys(("example.com/shop", "example.com/*.shop"), pointing_at("203.0.113.7"))
    assert stack.up("--expect-no-changes").changes == set()

    put(stack, "shop", **pointing_at("192.0.2.9"))
    stack.destroy()
    assert records(stack) == {"example.com/shop": pointing_at("192.0.2.9")}
