"""Hosts in network namespaces of their own, on a switch that is in one too. It needs root."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


def _ip(*words: str) -> None:
    subprocess.run(["ip", *words], check=True)


@dataclass
class Host:
    namespace: str
    address: str
    switch: str
    port: str

    def command(self, *words: object) -> list[str]:
        """`ip` becomes the program, so a signal to the process reaches that."""
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]

    def unplug(self) -> None:
        """Packets vanish, and the host's own link stays up, so no one is told."""
        _ip("-n", self.switch, "link", "set", self.port, "nomaster")

    def plug(self) -> None:
        _ip("-n", self.switch, "link", "set", self.port, "master", "bridge0")


@contextlib.contextmanager
def network(names: Sequence[str]) -> Iterator[dict[str, Host]]:
    with contextlib.ExitStack() as stack:

        def namespace(name: str) -> str:
            _ip("netns", "add", full := f"pcrl-{os.getpid()}-{name}")
            stack.callback(_ip, "netns", "delete", full)
            return full

        switch, hosts = namespace("switch"), {}
        _ip("-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
        for number, name in enumerate(names, 1):
            hosts[name] = host = Host(namespace(name), f"192.0.2.{number}", switch, f"port{number}")
            far_end = ("peer", "name", "eth0", "netns", host.namespace)
            _ip("-n", switch, "link", "add", host.port, "up", "type", "veth", *far_end)
            _ip("-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                _ip("-n", host.namespace, "link", "set", device, "up")
            host.plug()
        yield hosts
