"""`Cluster` in a program of one's own: Outputs as settings, a given provider, and what it registers."""

import json

import pytest

from tests.support.bucket import served
from tests.support.stack import ROOT, edited
from tests.support.stacks import PROXMOX, SMALL
from tools.sandbox.api.hetzner import TOKEN
from tools.sandbox.internet import s3

TOP = """
import pulumi, pulumi_hcloud, pulumi_proxmoxve, os
from pulumi_command import local
from components import Cluster, ClusterArgs, S3Args, load, parse
made = local.Command("bucket", create="true").stdout  # unknown in a first preview
"""


@pytest.fixture
def program(recorded, tmp_path):
    def write(text, settings=SMALL):
        (tmp_path / "Pulumi.yaml").write_text("name: mine\n")
        for folder in ("components", "manifests"):
            (tmp_path / folder).symlink_to(ROOT / folder)
        (tmp_path / "__main__.py").write_text(f"{TOP}SETTINGS = {SMALL}\n{text}")
        return recorded(edited(settings, {"pools.control.count": 1, "pools.general.count": 0}), project=tmp_path)

    return write


def test_outputs_of_other_resources_reach_the_nodes_and_stay_secret(program):
    stack = program(f"""
secret = pulumi.Output.secret(made.apply(lambda _: {s3.SECRET_KEY!r}))
bucket, endpoint = made.apply(lambda _: "etcd"), os.environ["ENDPOINT"]
s3 = S3Args(endpoint=endpoint, bucket=bucket, access_key={s3.ACCESS_KEY!r}, secret_key=secret)
Cluster("cluster", ClusterArgs(backup_s3=s3, backup_password=pulumi.Output.secret("a canary that is long enough")))
""")
    with served(stack.home, 10):
        env = {"ENDPOINT": stack.home.read("s3")["endpoint"]}
        assert "backup.s3.bucket is not known yet" in stack.preview(env=env).text
        shown = stack.up("--diff", env=env).text + json.dumps(stack.resources())
        sent = stack.sent("dev-control-1-upkeep")
        assert stack.up("--expect-no-changes", env=env).changes == set()
    assert "canary" not in shown
    assert s3.SECRET_KEY not in shown
    by_name = {(r["type"], r["urn"].rpartition("::")[2]): r for r in stack.resources()}
    bucket, cluster = by_name["command:local:Command", "bucket"], by_name["keelyard:index:Cluster", "cluster"]
    assert f"AWS_SECRET_ACCESS_KEY={s3.SECRET_KEY}" in sent
    assert f"{env['ENDPOINT']}/etcd/" in sent
    assert bucket["urn"] in cluster["dependencies"]
    assert cluster["outputs"]["apiEndpoint"].endswith(":6443")
    assert [key for key, r in by_name.items() if key[0].startswith("keelyard:") and not r.get("outputs")] == []


def test_a_preview_does_without_a_password_that_is_yet_to_be_made(program):
    stack = program("""
s3 = {"endpoint": made, "bucket": "etcd", "accessKey": "a", "secretKey": "b"}
backup = {"s3": s3, "password": pulumi.Output.secret(made)}
Cluster("cluster", ClusterArgs(settings={**SETTINGS, "name": "dev", "backup": backup}))
""")
    said = stack.preview().text
    assert "backup.password is not known yet" in said and "could not use" not in said


def test_an_output_that_cannot_be_used_is_refused_by_name(program):
    stack = program("""
labels = {"team": pulumi.Output.secret("a")}
more = {"count": made.apply(len), "labels": labels, "taints": pulumi.Output.from_input([])}
pools = {**SETTINGS["pools"], "more": more}
parse({**SETTINGS, "pools": pools}, default_name="dev")
""")
    said = stack.refuses({})
    assert "pools.more.count: comes from a resource that does not exist yet" in said
    assert "pools.more.labels.team: is a secret Output" in said
    assert "taints" not in said


def providers_used(stack, package):
    return {r["provider"].split("::")[-2] for r in stack.resources() if r["type"].startswith(f"{package}:")}


def test_a_given_provider_makes_the_servers_and_its_token_is_the_only_one_needed(program):
    stack = program(f"""
del os.environ["HCLOUD_TOKEN"]
provider = pulumi_hcloud.Provider("own", token="{TOKEN}")
Cluster("cluster", ClusterArgs(), pulumi.ResourceOptions(providers=[provider]))
""")
    assert "Monthly cost" in stack.up().text
    assert providers_used(stack, "hcloud") == {"own"}


def test_a_given_provider_makes_the_vms(program):
    text = """
config = load()
token = config.proxmox.api_token.get_secret_value()
provider = pulumi_proxmoxve.Provider("own", endpoint=config.proxmox.endpoint, api_token=token, insecure=True)
Cluster("cluster", config, pulumi.ResourceOptions(providers=[provider]))
"""
    stack = program(text, PROXMOX)
    stack.up()
    assert providers_used(stack, "proxmoxve") == {"own"}
