"""Starts a pod's containers as a kubelet would, but as plain processes."""

import re
import shutil

from hosts import DEPLOY, REPOSITORY, fetch
from manifests import port_number

_DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"(\w+)=(\S+)", re.search("^ENV .*", _DOCKERFILE, re.M)[0]))
IMAGE_FOLDER = re.findall("^WORKDIR (.*)", _DOCKERFILE, re.M)[-1]


class Cluster:
    def __init__(self, hosts, numba_cache):
        self._hosts, self._numba_cache = hosts, numba_cache
        self._secrets = {"pcrl-keys": hosts.make_keys()}
        self.claims = hosts.folder / "claims"

    def start(self, manifests, role, pod, kind="containers"):
        """A pod's one container of that kind. Its name keeps its address, like a Service."""
        spec, host = manifests.template(role)["spec"], self._hosts[pod]
        [container] = spec[kind]
        shutil.rmtree(host.root)
        shutil.copy(REPOSITORY / "examples/pads.py", host.folder(IMAGE_FOLDER))
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in container["volumeMounts"]:
            self._mount(manifests, volumes[mount["name"]], host, mount["mountPath"])
        host.path(IMAGE_ENVIRONMENT["NUMBA_CACHE_DIR"]).symlink_to(self._numba_cache)

        own = {entry["name"]: _value(manifests, entry) for entry in container.get("env", [])}
        command = []
        for word in container["command"] + container["args"]:
            word = re.sub(r"\$\((\w+)\)", lambda found: own[found[1]], word)
            word = re.sub(r"tcp://[a-z].*", lambda found: self._dial(manifests, found[0]), word)
            command.append(host.rebased(word).replace("0.0.0.0", host.address))
        environment = {key: host.rebased(value) for key, value in (IMAGE_ENVIRONMENT | own).items()}
        environment["TMPDIR"] = host.path("/tmp")
        return self._hosts.start(pod, command, environment, host.path(IMAGE_FOLDER))

    def passes_probes(self, manifests, role, pod):
        template, address = manifests.template(role), self._hosts[pod].address
        [container] = template["spec"]["containers"]
        probes = [container[f"{kind}Probe"] for kind in ("startup", "readiness", "liveness")]
        return all(
            fetch(f"http://{address}:{port_number(template, get['port'])}{get['path']}")
            for get in (probe["httpGet"] for probe in probes)
        )

    def _dial(self, manifests, address):
        _, pod, port = manifests.resolve(address)
        return f"tcp://{self._hosts[pod].address}:{port}"

    def _mount(self, manifests, volume, host, path):
        if claim := volume.get("persistentVolumeClaim"):
            name = manifests.named("PersistentVolumeClaim", claim["claimName"])["metadata"]["name"]
            (self.claims / name).mkdir(parents=True, exist_ok=True)
            host.link(path, self.claims / name)
            return
        folder = host.folder(path)
        if config := volume.get("configMap"):
            for name, text in manifests.named("ConfigMap", config["name"])["data"].items():
                (folder / name).write_text(text)
        elif secret := volume.get("secret"):
            source, data = self._secrets[secret["secretName"]], host.folder(f"{path}/..data")
            every_key = [{"key": file.name, "path": file.name} for file in source.iterdir()]
            for item in secret.get("items", every_key):
                shutil.copy(source / item["key"], data / item["path"]).chmod(secret["defaultMode"])
                (folder / item["path"]).symlink_to(data / item["path"])


def _value(manifests, variable):
    if "value" in variable:
        return variable["value"]
    source = variable["valueFrom"]["configMapKeyRef"]
    return manifests.named("ConfigMap", source["name"])["data"][source["key"]]
