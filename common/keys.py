"""A folder of CURVE keys. No message here quotes a file's content, which may be a secret."""

import os
import re
import stat
import struct
from pathlib import Path
from typing import NamedTuple

import zmq
from zmq.utils import z85

from common.errors import InputError
from common.files import read_text

# A process that listens reads the first two, and one that dials the others.
SERVER_SECRET, ALLOWED = "server.secret", "clients.allowed"
CLIENT_SECRET, SERVER_PUBLIC = "client.secret", "server.public"

_MOST_BYTES = 16 << 20
_KEY = re.compile(f"[{re.escape(z85.Z85CHARS.decode())}]{{40}}")


class ClientKeys(NamedTuple):
    secret: bytes
    server_public: bytes


def _is_key(word: str) -> bool:
    try:
        return bool(_KEY.fullmatch(word) and z85.decode(word))
    except struct.error:
        return False


def _read_keys(file: Path) -> list[bytes]:
    """A line has a key and any note, or begins with #. In Z85, no key can begin so."""
    keys = []
    for number, line in enumerate(read_text(file, _MOST_BYTES).splitlines(), 1):
        word = next(iter(line.split()), "#")
        if _is_key(word):
            keys.append(word.encode())
        elif not word.startswith("#"):
            raise InputError(f"{file}, line {number}: not a key from `pcrl keys`")
    return keys


def _read_key(file: Path) -> bytes:
    keys = _read_keys(file)
    if len(keys) != 1:
        raise InputError(f"{file} should hold one key, and holds {len(keys)}")
    # A group may: systemd's credentials and Kubernetes' Secrets reach a process that way.
    if file.suffix == ".secret" and file.stat().st_mode & stat.S_IRWXO:
        raise InputError(f"{file} is open to every user; run chmod 600 on it")
    return keys[0]


def read_server_secret(folder: Path) -> bytes:
    return _read_key(folder / SERVER_SECRET)


def read_allowed(folder: Path) -> frozenset[bytes]:
    file = folder / ALLOWED
    keys = frozenset(_read_keys(file))
    if file.stat().st_mode & stat.S_IWOTH:
        raise InputError(f"every user can write to {file}; run chmod 600 on it")
    return keys


def read_client_keys(folder: Path) -> ClientKeys:
    return ClientKeys(_read_key(folder / CLIENT_SECRET), _read_key(folder / SERVER_PUBLIC))


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _write_folder(folder: Path, lines: dict[str, bytes]) -> None:
    for name in (SERVER_SECRET, ALLOWED, CLIENT_SECRET, SERVER_PUBLIC):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder} has a {name} already, and keys are never replaced")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name, line in lines.items():
            with open(folder / name, "xb", opener=_open_private) as file:
                file.write(line + b"\n")
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None


def make_keys(folder: Path) -> None:
    (server_public, server_secret), (public, secret) = zmq.curve_keypair(), zmq.curve_keypair()
    listening = {SERVER_SECRET: server_secret, ALLOWED: public + b" " + CLIENT_SECRET.encode()}
    _write_folder(folder, listening | {CLIENT_SECRET: secret, SERVER_PUBLIC: server_public})


def add_client(folder: Path, client: Path) -> None:
    """Write a new client's own folder, and put its key on the allow-list in `folder`."""
    read_allowed(folder)
    server_public, (public, secret) = _read_key(folder / SERVER_PUBLIC), zmq.curve_keypair()
    with (folder / ALLOWED).open("r+b") as allowed:
        _write_folder(client, {CLIENT_SECRET: secret, SERVER_PUBLIC: server_public})
        ends_its_line = allowed.read().endswith(b"\n")
        note = ascii(client.resolve().name).encode()
        allowed.write(b"\n" * (not ends_its_line) + public + b" " + note + b"\n")
