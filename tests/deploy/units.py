"""Reads deploy/systemd, and starts a unit's process as systemd would, without the sandbox."""

import contextlib
import re
import shutil
import socket
import sys
import threading
from collections import defaultdict

from hosts import DEPLOY

UNITS = DEPLOY / "systemd"


def assignments(file):
    lines = file.read_text().replace("\\\n", " ").splitlines()
    return [line.split("=", 1) for line in lines if re.match(r"\w+=", line)]


def settings(name):
    """Each setting's words, from the unit and the drop-ins, with specifiers filled in."""
    prefix, at, instance = name.partition("@")
    specifiers = {
        "%C": "/var/cache",
        "%d": f"/run/credentials/{name}.service",
        "%i": instance,
        "%N": name,
        "%p": prefix,
        "%S": "/var/lib",
    }
    words = defaultdict(list)
    for file in [UNITS / f"{prefix}{at}.service", *sorted(UNITS.glob("pcrl-.service.d/*.conf"))]:
        for key, value in assignments(file):
            words[key] += re.sub("%.", lambda found: specifiers[found[0]], value).split()
    return dict(words)


def _expanded(words, environment):
    for word in words:
        if re.fullmatch(r"\$\w+", word):
            yield from environment[word[1:]].split()
        else:
            yield re.sub(r"\$\{(\w+)\}", lambda found: environment[found[1]], word)


class Notifications:
    """A NOTIFY_SOCKET. A thread reads it, because the kernel queues only a few datagrams."""

    def __init__(self, path):
        self.path, self.lines = str(path), []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(self.path)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        while datagram := self._socket.recv(4096):
            self.lines += datagram.decode().splitlines()

    def close(self):
        """Reads what is still queued."""
        if self._reader.is_alive():
            self._socket.shutdown(socket.SHUT_RD)
            self._reader.join()
        self._socket.close()


class Machine(contextlib.ExitStack):
    """Laid out as docs/systemd.md says."""

    def __init__(self, hosts, numba_cache):
        super().__init__()
        self._hosts, self._numba_cache, self._starts = hosts, numba_cache, 0
        self.host = hosts["machine"]
        self.host.link("/opt/pcrl/venv", sys.prefix)
        self.host.link("/etc/pcrl/keys", hosts.make_keys())
        self.configure()

    def localized(self, file):
        return file.read_text().replace("127.0.0.1", self.host.address)

    def configure(self, steps=None):
        text = self.localized(UNITS / "pcrl.env")
        if steps is not None:
            text = re.sub(r"--max-steps \d+", f"--max-steps {steps}", text)
        self.host.path("/etc/pcrl/pcrl.env").write_text(text)

    def start(self, name):
        """The process, with what it tells systemd in `notified`."""
        unit, host = settings(name), self.host
        credentials = host.folder(f"/run/credentials/{name}.service")
        for key, source in (word.split(":") for word in unit["LoadCredential"]):
            if not (credentials / key).exists():
                shutil.copy(host.path(source), credentials / key).chmod(0o440)
        for state in unit.get("StateDirectory", []):
            host.folder(f"/var/lib/{state}")
        host.folder(f"/var/cache/{unit['CacheDirectory'][0]}")

        environment = dict(word.split("=") for word in unit["Environment"])
        environment |= dict(assignments(host.path(*unit["EnvironmentFile"])))
        command = [host.rebased(word) for word in _expanded(unit["ExecStart"], environment)]
        if not host.path(environment["NUMBA_CACHE_DIR"]).exists():
            host.link(environment["NUMBA_CACHE_DIR"], self._numba_cache)
        environment = {key: host.rebased(value) for key, value in environment.items()}

        self._starts += 1
        notifications = Notifications(host.root / str(self._starts))
        self.callback(notifications.close)
        environment["NOTIFY_SOCKET"] = notifications.path
        environment["WATCHDOG_USEC"] = unit["WatchdogSec"][0] + "000000"
        folder = host.path(*unit["WorkingDirectory"])
        process = self._hosts.start(name, command, environment, folder)
        process.notified, process.notifications = notifications.lines, notifications
        return process

    def run(self, name):
        """The exit status, and all that the process told systemd."""
        process = self.start(name)
        status = self._hosts.exit_status(process)
        process.notifications.close()
        return status, process.notified
