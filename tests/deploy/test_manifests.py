"""What no API server checks: that the manifests agree with each other and with the image."""

import itertools
import tomllib

import pytest
import yaml
from hosts import DEPLOY, REPOSITORY, run
from manifests import OVERLAYS, WORKLOADS, Manifests, flags, host_and_port, port_number, selects


@pytest.fixture(params=OVERLAYS)
def manifests(request):
    return Manifests(request.param)


def calls(manifests):
    """Each (caller, address). Actors learn the shards' addresses from the learner."""
    shards = flags(manifests.template("learner"), "replay")
    [learner] = flags(manifests.template("actor"), "learner")
    return [("actor", learner), *itertools.product(["actor", "learner"], shards)]


def admits(manifests, direction, role, peer, port):
    """Whether the policies let `role` take a call from the role `peer`, or make one to it."""
    callee = manifests.template(role if direction == "ingress" else peer)
    policies = [
        spec
        for spec in (policy["spec"] for policy in manifests.all("NetworkPolicy"))
        if direction.title() in spec["policyTypes"]
        and selects(spec["podSelector"]["matchLabels"], manifests.labels(role))
    ]

    def allows(rule):
        ports = [port_number(callee, entry["port"]) for entry in rule.get("ports", [])]
        peers = rule.get("from" if direction == "ingress" else "to", [])
        pods = [each["podSelector"]["matchLabels"] for each in peers if "podSelector" in each]
        has_peer = not peers or any(selects(pod, manifests.labels(peer)) for pod in pods)
        return has_peer and (not ports or port in ports)

    return not policies or any(
        allows(rule) for spec in policies for rule in spec.get(direction, [])
    )


def test_the_addresses_lead_to_every_listening_pod(manifests):
    listening = {
        (role, pod, host_and_port(address)[1])
        for role in WORKLOADS
        for pod in manifests.pods(role)
        for address in flags(manifests.template(role), "bind")
    }
    assert {manifests.resolve(address) for _, address in calls(manifests)} == listening


def test_the_policies_allow_those_calls_and_no_others(manifests):
    needed = {(caller, *manifests.resolve(address)[::2]) for caller, address in calls(manifests)}
    torch_port = 29500
    ports = {port for *_, port in needed} | {torch_port}
    ports |= {port_number(manifests.template(role), "metrics") for role in WORKLOADS}
    allowed = {
        (caller, callee, port)
        for caller, callee, port in itertools.product(WORKLOADS, WORKLOADS, ports)
        if admits(manifests, "egress", caller, callee, port)
        and admits(manifests, "ingress", callee, caller, port)
    }
    assert allowed == needed


def test_a_role_gets_no_secret_of_another(manifests):
    for role, foreign in [("replay", "client.secret"), ("actor", "server.secret")]:
        volumes = manifests.template(role)["spec"]["volumes"]
        [secret] = [volume["secret"] for volume in volumes if "secret" in volume]
        assert foreign not in [item["key"] for item in secret["items"]]


def test_another_run_or_kind_of_learner_restarts_no_actor_or_shard():
    cpu = Manifests("cpu")
    for role in ("actor", "replay"):
        assert "configMap" not in str(cpu.template(role))
        for overlay in ("gpu", "multi-learner", "multi-gpu"):
            assert Manifests(overlay).workload(role) == cpu.workload(role)


def test_each_learner_on_gpus_has_one():
    [container] = Manifests("multi-gpu").template("learner")["spec"]["containers"]
    gpus = container["resources"]["limits"]["nvidia.com/gpu"]
    assert {"name": "PCRL_LEARNERS", "value": str(gpus)} in container["env"]


def test_the_podmonitor_reaches_every_role_and_labels_it_like_the_scrape_config():
    manifests = Manifests("own-environment")
    monitor = manifests.named("PodMonitor", "pcrl")["spec"]
    [endpoint] = monitor["podMetricsEndpoints"]
    policy = manifests.named("NetworkPolicy", "pcrl-metrics")["spec"]
    assert policy["ingress"][0]["ports"] == [{"port": endpoint["port"]}]
    for role in WORKLOADS:
        template = manifests.template(role)
        assert selects(monitor["selector"]["matchLabels"], manifests.labels(role))
        assert selects(policy["podSelector"]["matchLabels"], manifests.labels(role))
        assert flags(template, "metrics-host") == ["0.0.0.0"]
        assert flags(template, "metrics-port") == [str(port_number(template, endpoint["port"]))]

    [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    labels = [targets["labels"] for targets in job["static_configs"]]
    assert {rule["targetLabel"] for rule in endpoint["relabelings"]} == set(labels[0])
    components = {manifests.labels(role)["app.kubernetes.io/component"] for role in WORKLOADS}
    assert components == {each["role"] for each in labels}


def test_hadolint_has_no_complaint():
    result = run("hadolint", "--failure-threshold=style", *DEPLOY.rglob("Dockerfile"))
    assert (result.returncode, result.stdout) == (0, "")


def test_the_image_gets_every_package():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    packages = project["tool"]["setuptools"]["packages"]["find"]["include"]
    needed = {project["project"]["readme"], *(name.rstrip("*") for name in packages)}
    assert {f"!{name}" for name in needed} <= set(
        (REPOSITORY / ".dockerignore").read_text().split()
    )
