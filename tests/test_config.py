import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import configured

from common.config import Config
from common.config_files import PRESETS, load_config, overlay, to_toml
from common.errors import InputError
from common.process import usable_cores
from common.schema import leaf_fields
from learner.command import parse
from learner.options import TrainOptions


def from_flags(*flags):
    source, _, changes = parse(list(flags), "train")
    return overlay(load_config(source or "fleet-18"), changes)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_has_a_budget_and_survives_toml(name, tmp_path):
    config = load_config(name)
    assert config.max_seconds or config.max_steps or config.max_episodes
    (tmp_path / "c.toml").write_text(to_toml(config))
    assert load_config(str(tmp_path / "c.toml")) == config


def test_paper_presets_hold_the_papers_table_2():
    config = load_config("open-10-paper")
    learning, explore = config.learning, config.explore
    assert (learning.rate, learning.batch_size, learning.gamma, learning.tau) == (
        1.5e-4,
        128,
        1,
        1e-3,
    )
    assert (explore.start, explore.end, explore.episode_decay) == (1, 0.01, 0.99992)
    assert (config.network.width, config.replay.capacity) == (1024, 200_000)
    assert config.max_episodes == 10 * 10 * 2 * 50
    assert config.replay.priority_exponent == 0


def test_every_field_has_help():
    assert all(
        field.description for model in (Config, TrainOptions) for _, field in leaf_fields(model)
    )


def test_the_settings_page_is_current():
    docs = Path(__file__).parents[1] / "docs"
    page = subprocess.check_output([sys.executable, docs / "make_settings_page.py"], text=True)
    assert (docs / "settings.md").read_text() == page, "run make docs"


def test_flags_lie_over_a_file_over_its_preset(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(b'\xef\xbb\xbfpreset = "table-1"\r\nseed = 3\r\n\r\n[env]\r\nslip = 0.1\r\n')
    config = from_flags(str(file), "--env.slip=0.2", "--learning.batch_size", "7")
    assert (config.env.map, config.seed, config.env.slip) == ("table-1", 3, 0.2)
    assert config.learning.batch_size == 7


@pytest.mark.parametrize(
    ("flags", "algo", "convention"),
    [
        ("spread", "qmix", "none"),
        ("spread --algo qmix-ep", "qmix-ep", "assignment"),
        ("spread --env.convention CBS", "qmix-ep", "cbs"),
        ("spread --algo qmix --env.convention cbs", "qmix-ep", "cbs"),
        ("spread-ep --env.convention none", "qmix", "none"),
        ("spread-ep --algo qmix", "qmix", "none"),
        ("spread-ep --algo vdn", "vdn", "assignment"),
        ("spread-ep --env.fov 0.3", "qmix-ep", "assignment"),
    ],
)
def test_qmix_ep_is_qmix_with_a_convention(flags, algo, convention):
    config = from_flags(*flags.split())
    assert (config.algo, config.env.convention) == (algo, convention)


def test_a_given_budget_replaces_the_presets():
    config = from_flags("--max-steps", "500")
    assert (config.max_steps, config.max_seconds) == (500, None)


def test_a_files_map_is_found_beside_it_and_travels_as_text(tmp_path):
    (tmp_path / "hall.txt").write_text("r..\r\n")
    (tmp_path / "c.toml").write_text('[env]\nmap = "hall.txt"\n')
    config = load_config(str(tmp_path / "c.toml"))
    assert tomllib.loads(to_toml(config))["env"]["map"] == "R..\n"


def test_a_map_with_its_own_robots_drops_an_inherited_team_size():
    eight = configured(env__map="....\n" * 4, env__robots=8)
    assert overlay(eight, {"env.map": ".....\n" * 4}).env.robots == 8
    assert overlay(eight, {"env.map": "open-10"}).env.robots is None


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--env.slipp", "0.3"], "--env.slipp; did you mean --env.slip?"),
        (["--slip=0.3"], "did you mean --env.slip?"),
        (["--env.slip", "1.5"], "'1.5' for env.slip: should be less than or equal to 1"),
        (["--max-seconds", "nan"], "max_seconds"),
        (["--seed", "-1"], "seed"),
        (["--max-steps", "1" + "0" * 20], "max_steps"),
        (["--replay.memory", "900EiB"], "replay.memory"),
        (["--env.map", "~no-such-user/" + "x" * 300], "no file or built-in task"),
        (["--seed", "1", "--seed", "2"], "--seed is given twice"),
        (["--algo", "ppo"], "should be 'pcrl', 'dqn'"),
        (["--algo", "qmix-ep"], "qmix-ep needs spread"),
        (["spread", "--algo", "qmix-ep", "--env.convention", "none"], "without one it is qmix"),
        (["spread", "--env.convention", "asignment"], "did you mean assignment?"),
        (["spread", "--env.convention", "."], "no such checkpoint"),
        (["spread", "--env.convention", ""], "'' for env.convention"),
        (["spread", "--env.slip", "0.1"], "env.slip is for coverage"),
        (["--env.fov", "0.5"], "env.fov is for spread"),
        (["spread", "--env.fov", "nan"], "env.fov"),
        (["spread", "--env.fov", "-1"], "env.fov"),
        (["spread", "--env.agents", "257"], "env.agents"),
        (["spread", "--env.time-limit", "1001"], "up to 1000 steps"),
        (["--network.recurrent", "true"], "not pcrl"),
        (["spread", "--learning.burn-in", "2"], "needs network.recurrent"),
        (["--allow", "rules.py:make"], "'rules.py:make' for allow"),
        (["--replay.memory", "lots"], "replay.memory"),
        (["--replay", "localhost:5556"], "tcp://HOST:PORT"),
        (["--serial", "--actors", "2"], "--serial is one process"),
        (["--actors", "0"], "needs --bind"),
        (["fleet18"], "did you mean fleet-18?"),
        (["absent.toml"], "absent.toml: No such file"),
        (["--env.map", "open10"], "did you mean open-10?"),
    ],
)
def test_a_bad_flag_is_named(flags, words):
    with pytest.raises(InputError) as error:
        from_flags(*flags)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[learning]\ngama = 0.5", "unknown key learning.gama; did you mean learning.gamma?"),
        ("slip = 0.5", "did you mean env.slip?"),
        ("[env]\nrobots = true", "env.robots"),
        ("[env]\nrobots = 2.5", "env.robots"),
        ("seed = ", "Invalid value"),
        ('preset = "open10"', "did you mean open-10?"),
    ],
)
def test_a_bad_file_is_named(text, words, tmp_path):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError) as error:
        load_config(str(tmp_path / "c.toml"))
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_cores_follow_the_cgroup_quota(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 16)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_a_factorys_keywords_come_from_the_file_and_then_from_flags(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('[env]\nfactory = "a:b"\n[env.kwargs]\nN = 3\nkept = { "a.b" = [1, 2.5] }\n')
    flags = ["--env.kwargs.N", "-4", "--env.kwargs.shared_reward=False", "--env.kwargs.fov", "inf"]
    flags += ["--env.kwargs", '{"size": [8, 8]}', "--env.kwargs.level", "hard_1"]
    source, _, changes = parse([str(file), *flags], "train")
    config = overlay(load_config(source), changes)
    assert (config.env.name, config.algo) == ("pettingzoo", "qmix")
    assert config.env.kwargs == {
        "N": -4,
        "kept": {"a.b": [1, 2.5]},
        "shared_reward": False,
        "fov": float("inf"),
        "size": [8, 8],
        "level": "hard_1",
    }
    file.write_text(to_toml(config))
    assert load_config(str(file)) == config


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--env.kwargs.mode", "None"], "cannot hold None"),
        (["--env.kwargs", "3"], "should be a table"),
        (["--env.kwargs.N"], "needs a value"),
        (["--env.kwargs.N=1", "--env.kwargs.N=2"], "given twice"),
        (["--env.kwargs.a.b=1"], "no argument's name"),
    ],
)
def test_bad_keywords_are_named(flags, words):
    with pytest.raises(InputError, match=words):
        overlay(load_config("pettingzoo"), parse(flags, "train")[2])
