"""The alert rules and the Grafana dashboard, against a real Prometheus that scrapes the real service."""

import json
import re
import subprocess
import time
from pathlib import Path

import httpx
import pytest
import yaml

from eigenstream_service.demo.sample import FAULT_RECORDS, FAULTY, HEALTHY_RECORDS, RECORDS_PER_SECOND, Fleet
from tests.support.java_cluster import free_ports
from tests.support.programs import program
from tests.support.service import Service
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
[GROUP] = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
PANELS = json.loads((ROOT / "deploy/grafana/dashboards/eigenstream.json").read_text())["panels"]
VARIABLES = {"$job": "eigenstream", "$__rate_interval": "5m", "$__range": "30m"}


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_passes(check):
    command = [program("promtool"), *check.split()]
    done = subprocess.run(command, cwd=PROMETHEUS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("alert", [rule["alert"] for rule in GROUP["rules"]])
def test_each_alert_has_a_rule_test_and_advice(alert):
    assert f"alertname: {alert}\n" in (PROMETHEUS / "alerts.test.yml").read_text()
    assert f"`{alert}`" in (ROOT / "docs/deployment.md").read_text()


@pytest.fixture
def service(broker):
    program("prometheus")
    topic = broker.create_topic()
    flags = ["--publish-interval=100ms", "--snapshot-interval=100ms", "--by=machine", "--target=motor_power_w"]
    with Service(broker.bootstrap, topic, *flags) as service:
        service.topic = topic
        yield service.wait_until_ready()


@pytest.fixture
def query(service, tmp_path):
    """The shipped configuration, but quicker and aimed at `service`."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{service.port}"]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address={address}", "--log.level=warn"]

    def ask(expression):
        try:
            answer = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
        except httpx.TransportError:
            return []
        return [] if answer.status_code == 503 else answer.raise_for_status().json()["data"]["result"]

    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        yield ask
        prometheus.kill()


def test_prometheus_answers_every_query_of_the_rules_and_the_dashboard(broker, service, query):
    wait_for(lambda: query("eigenstream_ready == 1"), "a scrape")
    fleet, count = Fleet(), HEALTHY_RECORDS + FAULT_RECORDS // 2
    start = time.time() - count / RECORDS_PER_SECOND
    broker.send(service.topic, [fleet.message(start + index / RECORDS_PER_SECOND) for index in range(count)])
    firing = f'ALERTS{{alertname="EigenstreamDrift", alertstate="firing", series="{FAULTY}", features!=""}}'
    for expression in (f"eigenstream_messages_total == {count}", "eigenstream_drift_alarm == 1", firing):
        wait_for(lambda: query(expression), expression)  # noqa: B023
    assert not query('ALERTS{alertstate="firing", alertname!="EigenstreamDrift"}')

    for rule in GROUP["rules"]:
        query(rule["expr"])
        for metric in re.findall(r"\b(?:eigenstream|process)_\w+", rule["expr"]):
            assert query(metric), f"{rule['alert']} uses {metric}"
    for panel in PANELS:
        for target in panel["targets"]:
            series = query(re.sub(r"\$\w+", lambda match: VARIABLES[match[0]], target["expr"]))
            assert series, panel["title"]
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(series[0]["metric"])
