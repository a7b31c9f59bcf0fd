"""Keys, and who gets an answer."""

import contextlib
import os
import pickle
import socket
import stat
import subprocess
import sys
import time

import pytest
from helpers import configured, eventually, pcrl, succeed

from actors.tasks import build_task
from common.config_files import own_modules
from common.errors import InputError
from common.factories import Factory
from common.keys import add_client, make_keys, read_allowed, read_client_keys
from common.metrics import Refusals
from common.policy_files import load_trained
from common.transport import Link, Listener
from common.wire import Message


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys")
    return tmp_path / "keys"


class Door:
    """A listener that answers everything."""

    def __init__(self, address, keys):
        self.address, self.refusals, self.heard = address, Refusals(), []
        self.listener = Listener(address, self.refusals, keys)

    def attend(self):
        def answer(peer, message):
            self.heard.append(message)
            self.listener.send(peer, Message("pong"))

        self.listener.attend(answer)

    def admits(self, keys):
        answers, refused = [], self.refusals.connections
        with contextlib.closing(Link(self.address, Refusals(), keys=keys)) as link:

            def has_verdict():
                with contextlib.suppress(InputError):
                    link.attend(answers.append)
                self.attend()
                return answers or self.refusals.connections > refused

            eventually(has_verdict)
        return bool(answers)


@pytest.fixture
def door():
    with contextlib.ExitStack() as stack:

        def open_door(keys, address=None):
            # A port of its own, which no link of an earlier test is still dialling.
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = address or f"tcp://127.0.0.1:{probe.getsockname()[1]}"
            door = Door(address, keys)
            stack.callback(door.listener.close)
            return door

        yield open_door


def test_keys_are_the_owners_alone_and_never_replaced(tmp_path):
    before = os.umask(0)
    try:
        said = succeed("keys", "k", cwd=tmp_path) + succeed(
            "keys", "k", "--client", "c", cwd=tmp_path
        )
    finally:
        os.umask(before)
    modes = {
        str(p.relative_to(tmp_path)): stat.S_IMODE(p.stat().st_mode) for p in tmp_path.rglob("*")
    }
    files = ["k/server.secret", "k/server.public", "k/client.secret", "k/clients.allowed"]
    files += ["c/client.secret", "c/server.public"]
    assert modes == {"k": 0o700, "c": 0o700} | dict.fromkeys(files, 0o600)
    contents = [(tmp_path / name).read_text() for name in files]
    assert not any(content[:40] in said for content in contents)
    for again in (["k"], ["k", "--client", "c"]):
        result = pcrl("keys", *again, cwd=tmp_path)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert [(tmp_path / name).read_text() for name in files] == contents


def test_key_files_read_alike_however_an_editor_saved_them(keys):
    before = read_client_keys(keys), read_allowed(keys)
    for file in keys.iterdir():
        file.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\n " + file.read_bytes().strip() + b" \r\n\r\n")
    assert (read_client_keys(keys), read_allowed(keys)) == before


def test_a_key_that_is_commented_out_is_not_allowed(keys):
    file = keys / "clients.allowed"
    file.write_text("#" + file.read_text())
    assert read_allowed(keys) == frozenset()


def test_a_bad_key_file_is_named_and_never_quoted(keys):
    file = keys / "client.secret"
    secret = file.read_text().strip()
    file.chmod(0o644)
    with pytest.raises(InputError, match=r"client\.secret is open to every user"):
        read_client_keys(keys)
    file.chmod(0o440)
    assert read_client_keys(keys).secret == secret.encode()
    file.chmod(0o600)
    file.write_text(secret[:-1])
    with pytest.raises(InputError, match="line 1: not a key") as error:
        read_client_keys(keys)
    assert secret[:8] not in str(error.value)


@pytest.mark.parametrize("role", ["replay", "learner"])
def test_listening_beyond_loopback_needs_keys(role, spawn, free_port, tmp_path):
    process = spawn(role, "--bind", f"tcp://*:{free_port()}")
    assert process.wait(60) == 2
    assert process.output.count("\n") == 1
    assert "needs --keys" in process.output
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("stranger", ["no keys", "other keys", "unlisted key"])
def test_a_stranger_is_refused_and_counted(stranger, door, keys, tmp_path):
    theirs = tmp_path / "theirs"
    make_keys(theirs)
    if stranger == "unlisted key":
        (theirs / "server.public").write_bytes((keys / "server.public").read_bytes())
    ours = door(keys)
    assert not ours.admits(None if stranger == "no keys" else theirs)
    assert ours.heard == []
    with contextlib.closing(Link(ours.address, Refusals(), keys=keys)) as member:
        eventually(lambda: (member.attend(print), ours.attend(), ours.heard)[2])


def test_the_allow_list_takes_edits_without_a_restart(door, keys, tmp_path):
    ours, before = door(keys), (keys / "clients.allowed").read_text()
    add_client(keys, tmp_path / "robot")
    assert ours.admits(tmp_path / "robot")
    (keys / "clients.allowed").write_text(before)
    assert not ours.admits(tmp_path / "robot")
    assert ours.admits(keys)
    (keys / "clients.allowed").write_text(before + "a slip of the hand\n")
    assert not ours.admits(keys)


def test_a_client_is_told_that_its_key_is_not_listed(door, keys):
    (keys / "clients.allowed").write_text("")
    link = Link(door(keys).address, Refusals(), keys=keys)
    with contextlib.closing(link), pytest.raises(InputError, match=r"not in its clients\.allowed"):
        eventually(lambda: link.attend(print))


AS_ANOTHER_USER = """
import os, sys
from common.metrics import Refusals
from common.transport import Link, wait
from common.wire import Message
os.setuid(65534)
link, answers = Link(sys.argv[1], Refusals()), []
while len(answers) < 2:
    link.attend(answers.append)
    wait(link)
print(answers[1].body.get("reason"))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("kind", ["tcp", "ipc"])
def test_without_keys_another_user_is_refused(kind, door):
    ours = door(None, f"ipc://@pcrl-test-{time.time_ns()}" if kind == "ipc" else None)
    command = [sys.executable, "-c", AS_ANOTHER_USER, ours.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as other:
        try:
            eventually(lambda: ours.attend() or other.poll() is not None)
        finally:
            other.kill()
        assert "own user" in other.stdout.read()
    assert (ours.heard, ours.refusals.count > 0) == ([], True)
    assert ours.admits(None)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_users_message_does_not_pass_for_that_of_the_next_to_connect(door):
    ours = door(None)
    script = AS_ANOTHER_USER.partition("while")[0] + (
        "link.send(Message('theirs')); link.socket.linger = -1; link.close()\n"
        "link.socket.context.term()"
    )
    subprocess.run([sys.executable, "-c", script, ours.address], check=True, timeout=60)
    time.sleep(0.2)  # for ZeroMQ to close the other's descriptor, which one of these then takes
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(socket.create_connection(("127.0.0.1", int(ours.address[16:]))))
        eventually(lambda: ours.attend() or ours.heard or ours.refusals.count)
    assert ours.heard == []


@pytest.fixture
def careless_module(tmp_path, in_own_folder):
    (tmp_path / "careless.py").write_text(
        "from os import system\nfrom subprocess import run\nfrom numpy import load\n"
        "from user_envs import Scripted\ndef make(): return Scripted()\n"
    )
    yield
    sys.modules.pop("careless", None)


@pytest.mark.parametrize("name", ["system", "run", "load"])
def test_a_run_cannot_call_what_an_allowed_module_only_imports(name, careless_module, tmp_path):
    keywords = {"args": ["touch", "ran"], "command": "touch ran"}
    config = configured("pettingzoo", env__factory=f"careless:{name}", env__kwargs=keywords)
    with pytest.raises(InputError, match="careless only imports from"):
        build_task(config, ["careless"])
    assert not (tmp_path / "ran").exists()
    assert Factory(f"careless:{name}", own_modules(config, None, {"env.factory": ""})).name


def test_allowing_one_factory_allows_no_other(careless_module):
    assert Factory("careless:make", ["careless:make"])().possible_agents
    assert Factory("careless:Scripted", ["careless"])().possible_agents
    with pytest.raises(InputError, match="--allow careless"):
        Factory("careless:Scripted", ["careless:make"])


def test_a_pickle_in_a_checkpoints_place_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "latest.safetensors").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="not a pcrl checkpoint"):
        load_trained(tmp_path)
    assert not (tmp_path / "ran").exists()
