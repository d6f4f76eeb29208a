"""Holds each scenario to its golden transcript."""

import difflib
from pathlib import Path

import pytest

from tests.support.scripts import lacking
from tests.support.stack import copy_project
from tests.support.stacks import SMALL

from .scenarios import SCENARIOS
from .transcript import Transcript

GOLDEN = Path(__file__).with_name("golden")


def differences(golden, transcript):
    lines = difflib.unified_diff(golden.splitlines(), str(transcript).splitlines(), "golden", "now", lineterm="")
    return "\n".join(lines)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_runs_as_its_transcript_says_and_no_script_lacks_a_variable(name, recorded, request):
    transcript, file = Transcript(), GOLDEN / f"{name}.txt"
    SCENARIOS[name](recorded, transcript)
    if request.config.getoption("--rewrite-transcripts"):
        file.write_text(str(transcript))
    if found := differences(file.read_text(), transcript):
        remedy = "If that is meant, run `bin/test tests/recorded/transcripts --rewrite-transcripts`."
        pytest.fail(f"{found}\n{remedy}", pytrace=False)
    assert lacking(recorded({}).home) == {}


def test_a_lost_edge_a_changed_trigger_and_an_edited_script_are_each_noticed(recorded, tmp_path):
    copy_project(tmp_path)
    faults = {
        "order.py": ("on=workers, after=MAY_JOIN", "on=workers, after=[same_node(upgrade_node)]"),
        "kubeadm/join.py": ("departures.get(machine.name, 0)", "departures.get(machine.name, 1)"),
        "kubeadm/scripts/init.sh": ("\nkubeadm_init\n", "\nkubeadm_init || true\n"),
    }
    for name, (right, wrong) in faults.items():
        file = tmp_path / "components" / name
        assert right in file.read_text()
        file.write_text(file.read_text().replace(right, wrong))
    transcript = Transcript()
    transcript.up("create", recorded(SMALL, project=tmp_path))
    golden = (GOLDEN / "hetzner.txt").read_text().partition("\n==== ")[0]
    changed = [line for line in differences(golden, transcript).splitlines() if line.startswith(("-  ", "+  "))]
    assert any(line.startswith("-    after:") and "cluster-started" in line for line in changed)
    assert any(line.startswith("+    triggers:") and line.endswith(", 0, 1]") for line in changed)
    assert any(line.startswith("+    script") and "INIT_CONFIG" in line for line in changed)
