"""The manifests against Kubernetes' own API server and controllers."""

import json

import pytest
import yaml
from control_plane import ControlPlane
from manifests import KUBERNETES, OVERLAYS, Manifests

APPLY = ["apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--filename=-"]


@pytest.fixture(scope="module")
def plane(hosts):
    return ControlPlane(hosts)


def in_namespace(overlay, namespace):
    """Without the PodMonitor, whose schema comes only with the Prometheus Operator."""
    manifests = Manifests(overlay)
    manifests.objects = [each for each in manifests.objects if each["kind"] != "PodMonitor"]
    for each in manifests.objects:
        each["metadata"]["name" if each["kind"] == "Namespace" else "namespace"] = namespace
    return manifests


def pods(plane, namespace):
    return plane.get("pods", f"--namespace={namespace}")["items"]


def prepare(hosts, plane, manifests):
    """Makes their namespace, and waits until it can take pods."""
    [namespace] = manifests.all("Namespace")
    plane.kubectl(*APPLY, objects=[namespace])
    name = namespace["metadata"]["name"]
    hosts.wait_for(lambda: plane.get("serviceaccounts", f"--namespace={name}")["items"])


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_it_applies_strictly_and_its_pods_are_admitted(hosts, plane, overlay):
    manifests = in_namespace(overlay, overlay)
    prepare(hosts, plane, manifests)
    plane.kubectl(*APPLY, objects=manifests.objects)
    expected = sum(len(manifests.pods(role)) for role in ("learner", "replay", "actor"))
    hosts.wait_for(lambda: len(pods(plane, overlay)) == expected)


@pytest.fixture
def copier(hosts, plane):
    prepare(hosts, plane, in_namespace("cpu", "copy"))
    return yaml.safe_load((KUBERNETES / "copy-out.yaml").read_text())


def test_the_pod_for_copying_out_is_admitted_and_mounts_the_runs(plane, copier):
    plane.kubectl(*APPLY, "--namespace=copy", "--dry-run=server", objects=[copier])
    spec, learner = copier["spec"], Manifests("cpu").template("learner")["spec"]
    assert spec["volumes"][0] in learner["volumes"]
    assert spec["securityContext"]["runAsUser"] == learner["securityContext"]["runAsUser"]


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"securityContext": {}}, 'violates PodSecurity "restricted'),
        ({"restartPolicey": "Never"}, "restartPolicey"),
    ],
)
def test_the_server_would_refuse_a_lax_or_misspelt_pod(plane, copier, change, refusal):
    copier["spec"] |= change
    result = plane.attempt(*APPLY, "--namespace=copy", objects=[copier])
    assert result.returncode and refusal in result.stderr


@pytest.mark.parametrize(
    ("name", "overlay", "kind", "status", "outcome"),
    [
        ("spent", "cpu", "container", 0, "Complete"),
        ("bad-config", "cpu", "container", 2, "Failed"),
        ("bad-config-checked", "multi-learner", "initContainer", 2, "Failed"),
        ("crashed", "cpu", "container", 1, "counted"),
        ("deleted", "cpu", "container", 143, "ignored"),
        ("evicted", "multi-learner", "container", 1, "ignored"),  # as torchrun reports it
    ],
)
def test_what_the_job_makes_of_a_pods_end(hosts, plane, name, overlay, kind, status, outcome):
    manifests = in_namespace(overlay, name)
    prepare(hosts, plane, manifests)
    plane.kubectl(*APPLY, objects=manifests.all("Job"))
    [pod] = hosts.wait_for(lambda: pods(plane, name))

    # What a kubelet would report.
    ended = {
        "name": pod["spec"][f"{kind}s"][0]["name"],
        "state": {"terminated": {"exitCode": status}},
    }
    report = {"phase": "Failed" if status else "Succeeded", f"{kind}Statuses": [ended]}
    if name == "evicted":
        report["conditions"] = [{"type": "DisruptionTarget", "status": "True"}]
    patch = ["--subresource=status", "--patch", json.dumps({"status": report})]
    which = [f"pod/{pod['metadata']['name']}", f"--namespace={name}"]
    plane.kubectl("patch", *which, *patch)
    # The controller lets go of a pod once it has noted its end in the Job's status.
    hosts.wait_for(lambda: "finalizers" not in plane.get(*which)["metadata"])

    def verdict():
        job = plane.get("job/pcrl-learner", f"--namespace={name}")["status"]
        conditions = [condition["type"] for condition in job.get("conditions", [])]
        if conditions or job.get("succeeded") or any(job["uncountedTerminatedPods"].values()):
            return next((each for each in conditions if each in ("Complete", "Failed")), None)
        return "counted" if job.get("failed") else "ignored"

    assert hosts.wait_for(verdict) == outcome
