"""The manifests' own command lines, environment and volumes train."""

import re

import pytest
from helpers import journal
from hosts import fetch
from manifests import Manifests
from pods import Cluster

LEARNER = "pcrl-learner-0"


@pytest.fixture(scope="module")
def cluster(hosts, numba_cache):
    return Cluster(hosts, numba_cache)


def with_budget(overlay, steps):
    manifests = Manifests(overlay)
    data = manifests.all("ConfigMap")[0]["data"]
    data["run.toml"] = re.sub(r"max_steps = \w+", f"max_steps = {steps}", data["run.toml"])
    return manifests


def trained(cluster, name, steps):
    last = journal(cluster.claims / "pcrl-runs" / name)[-1]
    return last["env_steps"] >= steps and last["updates"] > 0 and "eval_return" in last


def test_two_runs_in_a_row_share_their_actor_and_shards(hosts, cluster):
    first = with_budget("own-environment", 3000)
    staying = [(role, pod) for role in ("actor", "replay") for pod in first.pods(role)]

    def are_healthy(manifests, pods):
        return lambda: all(cluster.passes_probes(manifests, *pod) for pod in pods)

    # Each passes its probes while a peer that it needs is missing.
    learner = cluster.start(first, "learner", LEARNER)
    processes = [cluster.start(first, *staying[0])]
    hosts.wait_for(are_healthy(first, [("learner", LEARNER), staying[0]]))
    processes += [cluster.start(first, *pod) for pod in staying[1:]]
    assert hosts.exit_status(learner) == 0, learner.output
    assert trained(cluster, "pads", 3000)
    hosts.wait_for(are_healthy(first, staying))

    second = with_budget("multi-learner", 20_000)
    check = cluster.start(second, "learner", LEARNER, "initContainers")
    assert hosts.exit_status(check) == 0, check.output
    learners = cluster.start(second, "learner", LEARNER)
    hosts.wait_for(are_healthy(second, [("learner", LEARNER)]))
    follower = f"http://{hosts[LEARNER].address}:9551/metrics"
    hosts.wait_for(lambda: re.search("pcrl_follower_updates_total [1-9]", fetch(follower) or ""))
    assert hosts.exit_status(learners) == 0, learners.output
    assert trained(cluster, "first", 20_000)
    assert [process.poll() for process in processes] == [None] * 3


@pytest.mark.parametrize(
    ("overlay", "kind"), [("cpu", "containers"), ("multi-learner", "initContainers")]
)
def test_a_bad_config_exits_with_the_status_that_fails_the_job(hosts, cluster, overlay, kind):
    manifests = with_budget(overlay, -1)
    rules = manifests.workload("learner")["spec"]["podFailurePolicy"]["rules"]
    [fatal] = [rule["onExitCodes"]["values"] for rule in rules if rule["action"] == "FailJob"]
    learner = cluster.start(manifests, "learner", LEARNER, kind)
    assert hosts.exit_status(learner) in fatal and "max_steps" in learner.output
