"""What `keelyard status` says of a snapshot that is on one machine only."""

from dataclasses import replace

from components.live.health import findings, machines

from .test_findings import ACCESS, C1, seen

LOOKED = seen(machines={C1: machines.read("has\tmember\t\nhas\tcopy-error\tdev-general-1: No route to host\n")})


def test_a_snapshot_without_a_copy_is_wrong_and_the_reason_is_quoted():
    (finding,) = findings.of_everything(ACCESS, LOOKED)
    assert (finding.found, finding.is_wrong) == ("Its newest snapshot has no copy on another machine.", True)
    assert finding.quoted == "dev-general-1: No route to host"


def test_the_only_machine_is_told_to_add_a_bucket():
    found = findings.of_everything(replace(ACCESS, control_planes=[C1], workers=[]), LOOKED)
    (finding,) = (finding for finding in found if finding.subject == C1)
    assert (finding.remedy, finding.is_wrong) == ("Add a bucket (docs/backups.md#add-a-bucket).", False)
