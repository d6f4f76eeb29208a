"""Every add-on's objects, against the schemas that Kubernetes publishes."""

import hashlib
import json

import jsonschema
import pytest
import yaml

from components.addons import files, manifests
from components.config import parse
from components.engine.site import Endpoint, IngressFront
from components.pins import PINS
from tests.support.stack import ROOT, edited
from tests.support.stacks import HETZNER, PROXMOX
from tools.sandbox.internet import authority
from tools.sandbox.internet.sites import crd_source
from tools.sandbox.tools import go


@pytest.fixture(scope="module")
def validate():
    swagger = go.source("k8s.io/kubernetes", "v1.37.3") / "api/openapi-spec/swagger.json"
    definitions = json.loads(swagger.read_text())["definitions"]
    definitions["io.k8s.apimachinery.pkg.util.intstr.IntOrString"] = {"type": ["integer", "string"]}
    kinds = {}
    for name, definition in definitions.items():
        if "properties" in definition:
            definition["additionalProperties"] = False
        for kind in definition.get("x-kubernetes-group-version-kind", ()):
            kinds[f"{kind['group']}/{kind['version']}".lstrip("/"), kind["kind"]] = name

    for name, crds in PINS.crds.items():
        for file, sha256 in crds.files.items():
            content = (crd_source(name) / crds.folder / file).read_bytes()
            assert hashlib.sha256(content).hexdigest() == sha256
            spec = yaml.load(content, yaml.CSafeLoader)["spec"]
            for version in (version for version in spec["versions"] if version["served"]):
                key = kinds[f"{spec['group']}/{version['name']}", spec["names"]["kind"]] = file + version["name"]
                definitions[key] = {**version["schema"]["openAPIV3Schema"], "additionalProperties": False}

    def check(manifest):
        reference = f"#/definitions/{kinds[manifest['apiVersion'], manifest['kind']]}"
        jsonschema.Draft4Validator({"$ref": reference, "definitions": definitions}).validate(manifest)

    return check


@pytest.mark.parametrize("file", sorted((ROOT / "manifests").glob("*.yaml")), ids=lambda file: file.stem)
def test_each_file_fits_the_schemas(validate, file):
    for manifest in files.load(file.stem):
        validate(manifest)
        with pytest.raises(jsonschema.ValidationError):
            validate({**manifest, "misspelt": 1})


@pytest.mark.parametrize("addon", ["flannel", "policy"])
def test_what_starts_beside_kube_proxy_calls_the_api_without_it(validate, addon):
    config = parse(edited(PROXMOX, {"kubernetes.networkPolicy": True}), default_name="dev")
    objects = dict(manifests.for_stack(config, None, Endpoint("k8s.lan", 8443, "203.0.113.1")))[addon]
    validate(files.only("DaemonSet", objects))
    variables = {one["name"]: one.get("value") for one in files.daemon_pod(objects)["containers"][0]["env"]}
    assert (variables["KUBERNETES_SERVICE_HOST"], variables["KUBERNETES_SERVICE_PORT"]) == ("k8s.lan", "8443")


def test_fitting_them_to_a_stack_keeps_them_valid(validate):
    pair = authority.issue(["example.com"])
    tls = {"ingress.defaultCertificate": {"certificate": pair, "key": pair[pair.index("-----BEGIN PRIVATE") :]}}
    everything = {"ingress.controller": "traefik", "ingress.gatewayApi": True, "kubernetes.networkPolicy": True}
    everything |= {"loadBalancer.addresses": "192.168.1.200/29", **tls}
    for _, objects in manifests.for_stack(parse(edited(PROXMOX, everything), default_name="dev"), None):
        for manifest in objects:
            validate(manifest)
    for settings, front in ((HETZNER, IngressFront("10.0.0.4", "http")), (edited(PROXMOX, tls), None)):
        config = parse(edited(settings, {"ingress.controller": "nginx"}), default_name="dev")
        fitted = dict(manifests.for_stack(config, front))
        for manifest in (manifest for objects in fitted.values() for manifest in objects):
            validate(manifest)
        trusted = files.only("ConfigMap", fitted["ingress"])["data"].get("proxy-real-ip-cidr")
        assert trusted == (front and "10.0.0.4/32")
