"""A real Prometheus on the shipped config, and the queries of the rules and the dashboard."""

import json
import re
import shutil
import time
from urllib.parse import urlencode

import yaml
from hosts import DEPLOY, fetch

[_GROUP] = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
_DASHBOARD = json.loads((DEPLOY / "grafana/pcrl.json").read_text())

RULE_QUERIES = [rule["expr"] for rule in _GROUP["rules"]]
PANEL_QUERIES = [
    target["expr"].replace("$run", "pcrl").replace("$__rate_interval", "1m")
    for panel in _DASHBOARD["panels"]
    for target in panel.get("targets", [])
]
RUNS_QUERY = re.search(r"label_values\((\w+), run\)", json.dumps(_DASHBOARD["templating"]))[1]


def selectors(query):
    """The metrics that a query names. Any word with _ or : is one, unless it is a function."""
    named = re.findall(r"\b[a-z]\w*[_:][\w:]+\b(?! ?\()", re.sub(r"\{.*?\}", "", query))
    return {*named, *re.findall(r"\{__name__.*?\}", query)} - {"count_values", "group_left"}


class Prometheus:
    def __init__(self, hosts, machine):
        folder = shutil.copytree(DEPLOY / "prometheus", machine.host.path("/etc/prometheus"))
        config = folder / "prometheus.yml"
        config.write_text(machine.localized(config).replace("15s", "500ms"))
        self._address, self._started = f"{machine.host.address}:9090", time.time()
        flags = [
            f"--config.file={config}",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={self._address}",
        ]
        hosts.start("prometheus", ["prometheus", *flags])
        hosts.wait_for(lambda: fetch(f"http://{self._address}/-/ready"))

    def ask(self, endpoint, **parameters):
        answer = fetch(f"http://{self._address}/api/v1/{endpoint}?{urlencode(parameters)}")
        assert answer, f"Prometheus refused {parameters}"
        return json.loads(answer)["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.ask("query", query=query)["result"]]

    def has_had(self, query):
        span = {"start": self._started, "end": time.time(), "step": 0.5}
        return bool(self.ask("query_range", query=query, **span)["result"])
