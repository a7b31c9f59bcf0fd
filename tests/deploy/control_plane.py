"""A real etcd, API server and controller manager. With no kubelet, pods never start."""

import json
import secrets

import yaml
from hosts import output_of, run


class ControlPlane:
    def __init__(self, hosts):
        host = hosts["control-plane"]
        address, root, token = host.address, host.root, secrets.token_hex()
        etcd, peer = f"http://{address}:2379", f"http://{address}:2380"
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "clusters": [
                {
                    "name": "test",
                    "cluster": {
                        "server": f"https://{address}:6443",
                        "certificate-authority": str(root / "apiserver.crt"),
                    },
                }
            ],
        }
        (root / "kubeconfig").write_text(yaml.safe_dump(config))
        (root / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
        # Named outright, so that no test can reach the developer's own cluster.
        kubeconfig = f"--kubeconfig={root}/kubeconfig"
        self._kubectl = ["kubectl", kubeconfig, f"--cache-dir={root}/cache"]

        store = [
            f"--data-dir={root}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
        ]
        hosts.start("etcd", ["etcd", *store])
        server = [
            f"--etcd-servers={etcd}",
            f"--bind-address={address}",
            f"--advertise-address={address}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--cert-dir={root}",
            f"--token-auth-file={root}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            # The key that it makes for TLS serves here too.
            f"--service-account-key-file={root}/apiserver.key",
            f"--service-account-signing-key-file={root}/apiserver.key",
        ]
        hosts.start("kube-apiserver", ["kube-apiserver", *server])
        hosts.wait_for(lambda: self.attempt("get", "--raw=/readyz").returncode == 0)
        controllers = [
            kubeconfig,
            "--controllers=job,statefulset,deployment,replicaset,serviceaccount",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        hosts.start("controllers", ["kube-controller-manager", *controllers])

    def attempt(self, *arguments, objects=()):
        return run(*self._kubectl, *arguments, input=yaml.safe_dump_all(objects))

    def kubectl(self, *arguments, objects=()):
        return output_of(*self._kubectl, *arguments, input=yaml.safe_dump_all(objects))

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments))
