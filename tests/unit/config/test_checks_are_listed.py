"""A check of the stack file that no list names would never run."""

from importlib import import_module

from components.config import checks, sites
from components.config.checks.check import checks_in
from tests.support.stack import ROOT


def test_every_check_is_listed():
    files = (file for file in (ROOT / "components").rglob("*.py") if "reads(" in file.read_text())
    modules = (import_module(".".join(file.relative_to(ROOT).with_suffix("").parts)) for file in files)
    of_sites = (check for kind in sites.kinds() for check in kind.checks)
    assert {*checks_in(*modules)} == {*checks_in(checks.cluster, checks.network, checks.workloads), *of_sites}
