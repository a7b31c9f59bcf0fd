"""Builds deploy/kubernetes, and looks things up in the result."""

import functools

import yaml
from hosts import DEPLOY, output_of

KUBERNETES = DEPLOY / "kubernetes"
OVERLAYS = sorted(folder.name for folder in (KUBERNETES / "overlays").iterdir())
WORKLOADS = {"learner": "Job", "replay": "StatefulSet", "actor": "Deployment"}


@functools.cache
def _built(folder):
    return output_of("kubectl", "kustomize", folder)


def selects(selector, labels):
    return selector.items() <= labels.items()


def port_number(template, port):
    """Of a pod's port, given by name or by number."""
    [container] = template["spec"]["containers"]
    ports = {entry["name"]: entry["containerPort"] for entry in container["ports"]}
    return port if isinstance(port, int) else ports[port]


def flags(template, name):
    [container] = template["spec"]["containers"]
    return [word.split("=")[1] for word in container["args"] if word.startswith(f"--{name}=")]


def host_and_port(address):
    host, port = address.removeprefix("tcp://").split(":")
    return host, int(port)


class Manifests:
    def __init__(self, overlay):
        self.objects = list(yaml.safe_load_all(_built(KUBERNETES / "overlays" / overlay)))

    def all(self, kind):
        return [each for each in self.objects if each["kind"] == kind]

    def named(self, kind, name):
        [found] = [each for each in self.all(kind) if each["metadata"]["name"] == name]
        return found

    def workload(self, role):
        [found] = self.all(WORKLOADS[role])
        return found

    def template(self, role):
        return self.workload(role)["spec"]["template"]

    def labels(self, role):
        return self.template(role)["metadata"]["labels"]

    def pods(self, role):
        workload = self.workload(role)
        replicas = workload["spec"].get("replicas", 1)
        return [f"{workload['metadata']['name']}-{number}" for number in range(replicas)]

    def resolve(self, address):
        """The role, pod and port that the cluster's DNS and Services lead an address to."""
        host, port = host_and_port(address)
        pod, _, name = host.rpartition(".")
        service = self.named("Service", name)["spec"]
        [role] = [role for role in WORKLOADS if selects(service["selector"], self.labels(role))]
        if pod:
            assert service["clusterIP"] == "None"
            assert self.workload(role)["spec"]["serviceName"] == name and pod in self.pods(role)
            return role, pod, port
        [target] = [entry["targetPort"] for entry in service["ports"] if entry["port"] == port]
        [pod] = self.pods(role)
        return role, pod, port_number(self.template(role), target)
