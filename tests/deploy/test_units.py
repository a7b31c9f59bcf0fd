"""The systemd units, as systemd's own tools see them."""

import os
import shutil
import sys

import pytest
from hosts import output_of, run
from units import UNITS, settings

from common.process_options import ProcessOptions

SERVICES = ["pcrl-learner", "pcrl-replay", "pcrl-actor@9570"]


def searching(folder):
    return os.environ | {"SYSTEMD_UNIT_PATH": f"{folder}:"}


def complaints(folder):
    """A misspelt setting is only a warning, so the exit status is not enough."""
    for unit in folder.glob("*.service"):  # verify wants the program to exist
        unit.write_text(unit.read_text().replace("/opt/pcrl/venv", sys.prefix))
    names = ["pcrl.target", *(f"{service}.service" for service in SERVICES)]
    result = run("systemd-analyze", "verify", *names, env=searching(folder))
    lines = (result.stdout + result.stderr).splitlines()
    return result.returncode, [line for line in lines if "pcrl" in line]


def test_systemd_has_no_complaint(tmp_path):
    assert complaints(shutil.copytree(UNITS, tmp_path / "units")) == (0, [])


def test_systemd_would_complain_of_a_misspelt_drop_in(tmp_path):
    folder = shutil.copytree(UNITS, tmp_path / "units")
    (folder / "pcrl-.service.d/typo.conf").write_text("[Service]\nProtectHom=yes\n")
    assert "ProtectHom" in complaints(folder)[1][0]


@pytest.mark.parametrize("service", SERVICES)
def test_exposure_is_at_most_3_of_10(service):
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=30"]
    assert "Overall exposure" in output_of(*command, f"{service}.service", env=searching(UNITS))


@pytest.mark.parametrize("service", SERVICES)
def test_the_watchdog_leaves_time_for_the_traceback(service):
    assert int(*settings(service)["WatchdogSec"]) > ProcessOptions().stall_seconds


@pytest.mark.parametrize(
    ("service", "foreign"), [("pcrl-replay", "client.secret"), ("pcrl-actor@9570", "server.secret")]
)
def test_a_role_gets_no_secret_of_another(service, foreign):
    assert foreign not in " ".join(settings(service)["LoadCredential"])
