"""What can be checked of the image, Compose and Kubernetes with no engine and no cluster."""

import json
import re
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from eigenstream_service.cli.catalogue import COMMANDS
from eigenstream_service.cli.flags import options
from eigenstream_service.cli.parser import parse
from tests.support.programs import missing, program

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "deploy/kubernetes"
IMAGE_VARIABLES = dict(re.findall(r"(EIGENSTREAM_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))


def load(name):
    return yaml.safe_load((KUBERNETES / name).read_text())


def settings_of(arguments, variables):
    """What the command line makes of a container's arguments and variables, none of which may be a typo."""
    assert set(variables) <= {option.variable for option in options(COMMANDS[arguments[0]].settings)}
    return parse(arguments, IMAGE_VARIABLES | variables)[1]


@pytest.fixture(scope="module")
def services():
    found = program("docker-compose", "docker")
    command = [found, "compose"] if Path(found).stem == "docker" else [found]
    if subprocess.run([*command, "version"], capture_output=True).returncode:
        missing("Docker's compose plugin")
    output = subprocess.check_output([*command, "config", "--format", "json"], cwd=ROOT)
    return json.loads(output)["services"]


def test_compose_publishes_ports_on_loopback_only_and_mounts_what_exists(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 4
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    assert all(Path(volume["source"]).exists() for volume in volumes if volume["type"] == "bind")


def test_compose_starts_the_service_and_the_producer_with_valid_settings(services):
    service = settings_of(["run"], services["eigenstream"]["environment"])
    assert (service.http_address, service.expose_dashboard) == (("0.0.0.0", 9464), True)
    assert settings_of(services["producer"]["command"], {}).send_to == service.bootstrap_server
    assert service.topic in services["topic"]["command"]


@pytest.mark.parametrize("name", ["base/deployment.yaml", "base/service.yaml", "secret.example.yaml"])
def test_a_manifest_fits_the_kubernetes_schema(name):
    version = kubernetes_validate.utils.latest_version()
    assert version.startswith(kubernetes_validate.validate(load(name), version, strict=True))


def test_the_pods_get_valid_settings_a_closed_dashboard_and_the_group_that_keda_watches():
    [container] = load("base/deployment.yaml")["spec"]["template"]["spec"]["containers"]
    [config_map] = load("base/kustomization.yaml")["configMapGenerator"]
    variables = dict(literal.split("=") for literal in config_map["literals"])
    settings = settings_of(container["args"], variables | {v["name"]: v["value"] for v in container["env"]})
    assert settings.http_address == ("0.0.0.0", container["ports"][0]["containerPort"])
    assert not settings.expose_dashboard
    assert settings.client_config.name in load("secret.example.yaml")["stringData"]
    [trigger] = load("keda/scaled-object.yaml")["spec"]["triggers"]
    assert (trigger["metadata"]["topic"], trigger["metadata"]["consumerGroup"]) == (settings.topic, settings.group_id)
