"""A check of the stack file that no list names would never run."""

from components.config import checks, sites
from components.config.checks.check import checks_in
from tests.support.stack import ROOT


def test_every_check_is_listed():
    written = sum(file.read_text().count("\n@reads(") for file in (ROOT / "components").rglob("*.py"))
    of_sites = [check for kind in sites.kinds() for check in kind.checks]
    assert written == len([*checks_in(checks.cluster, checks.network, checks.workloads), *of_sites])
