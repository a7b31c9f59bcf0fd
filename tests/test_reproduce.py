import csv
import json
import signal

import numpy as np
import pytest
from helpers import TABLE_1, evaluate, eventually, pcrl, succeed

from actors.tasks import build_task
from common.config_files import load_config, overlay
from common.errors import InputError
from common.networks import build_network
from pcrl.reproducing import cases
from pcrl.reproducing.arms import ReproduceOptions, arm_of, arms_of
from pcrl.reproducing.catalog import experiments
from pcrl.reproducing.command import reproduce
from pcrl.reproducing.findings import FINDINGS_FILE, TABLE_1_MOVES, Findings, settings_of
from pcrl.reproducing.sheets import theory, values
from pcrl.reproducing.study import parameters, played

EXPERIMENTS = {one.name: one for one in experiments(cases.FOVS)}


def table_of(file):
    """By measure and preset, the values of the seeds."""
    table = {}
    with file.open(newline="") as lines:
        for row in csv.DictReader(lines):
            table.setdefault((row["measure"], row["preset"]), []).append(row["value"])
    return table


def invent_runs(name, options):
    """Findings in which seed s scores s + 1 times each checkpoint's number, and 100 more on a
    -paper preset or 1,000 more with priors."""
    for arm in arms_of(EXPERIMENTS[name].cases, options):
        extra = 100 * arm.is_paper + 1000 * (arm.case.preset == "spread-ep")
        for seed in range(arm.budget.seeds):
            scores = [extra + (seed + 1) * number for number in range(11)]
            findings = Findings(
                settings=settings_of(arm.config(seed)),
                device="an abacus",
                episodes=950,
                curve=[
                    {"env_steps": number, "return_mean": one, "steps_mean": one, "gap": one}
                    for number, one in enumerate(scores)
                ],
                losses=[(1, 9.0), (95, 1.0), (100, 2.0)],
                lengths=[[10, 30], [4, 6]],
                gaps=[0.01, -0.03],
                moves=TABLE_1_MOVES[: 4 - seed],
                table=(TABLE_1 + 0.25 * seed).tolist(),
            )
            arm.run(seed).mkdir(parents=True)
            (arm.run(seed) / FINDINGS_FILE).write_text(json.dumps(findings.model_dump()))


ROWS = {
    "table-1": ("Worst error", [0, 0.25]),
    "open-10": ("DQN, return", [10, 20]),
    "teams": ("Return: PCRL, 18 robots", [10, 20]),
    "fleet-18": ("Slip: their deviation, mid-course", [10, 10]),
    "pong": ("PCRL, pixels: frames over training", [5.5, 11]),
    "gap": ("Its largest in that episode (%)", [3, 3]),
    "aux-losses": ("pong, frames: type 2", [10, 20]),
    "ablation": ("table-1, takes the table's actions (1: yes): by id, plain argmax", [1, 0]),
    "theorem-3": ("No learning: its return in 4 steps, penalty 0.2", [2.2]),
    "five-cases": ("Loss in the last tenth, case 1: no sensing", [1.5, 1.5]),
    "conventions": ("The frozen QMIX alone", [10, 20]),
    "fov": ("Noise 0.2, fov 1: the gain from priors", [1000, 1000]),
}


@pytest.mark.parametrize("name", ROWS)
def test_a_sheet_is_made_of_the_runs_that_its_experiment_lists(name, tmp_path):
    invent_runs(name, ReproduceOptions(out=tmp_path, seeds=2))
    assert reproduce([name.upper(), "--seeds", "2", "--out", str(tmp_path)], "") == 0
    measure, expected = ROWS[name]
    table = table_of(tmp_path / f"{name}.csv")
    assert list(map(float, table[measure, "default"])) == pytest.approx(expected)
    page = (tmp_path / f"{name}.md").read_text()
    measures = [line.split(" | ")[0][2:] for line in page.splitlines() if line.startswith("| ")]
    assert set(measures[2:]) == {measure for measure, _ in table}, "a row is empty"
    assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_a_page_has_three_columns_with_intervals_and_says_what_was_shorter(tmp_path):
    invent_runs("aux-losses", ReproduceOptions(out=tmp_path))
    reproduce(["aux-losses", "--out", str(tmp_path)], "")
    page = (tmp_path / "aux-losses.md").read_text()
    assert "| pong, frames: type 2 | similar for both | 110 | 20 (10 to 30) |" in page
    assert "shorter than the paper's: pong-paper (950 of 2,000 episodes)" in page
    assert "on an abacus: table-1-paper (950 of 900 episodes)" in page


def test_runs_with_other_settings_or_damaged_findings_are_refused(tmp_path):
    options = ReproduceOptions(out=tmp_path)
    invent_runs("table-1", options)
    file = arm_of(cases.TABLE_1, False, options).run(1) / FINDINGS_FILE
    changed = file.read_text().replace('"learning.gamma": 1.0', '"learning.gamma": 0.5')
    for content, cause in ((changed, r"another learning\.gamma"), ("{", "is damaged")):
        file.write_text(content)
        with pytest.raises(InputError, match=cause):
            reproduce(["table-1", "--out", str(tmp_path)], "")


def test_a_planner_without_its_network_is_named_before_any_training(tmp_path):
    invent_runs("five-cases", ReproduceOptions(out=tmp_path))
    with pytest.raises(InputError, match=r"fov-inf-none/.* is needed as a planner"):
        reproduce(["conventions", "--out", str(tmp_path)], "")
    assert not list(tmp_path.glob("runs/*cbs*"))


@pytest.mark.parametrize("is_paper", [False, True])
def test_in_pong_dqn_has_as_many_parameters_as_pcrl(is_paper):
    ours, joint = (parameters(case.config(is_paper)) for case in (cases.PONG, cases.PONG_DQN))
    assert joint == pytest.approx(ours, rel=0.02)


def test_the_list_and_its_costs_follow_the_size(capsys):
    def listed(*flags):
        assert reproduce(list(flags), "") == 0
        rows = [line.split() for line in capsys.readouterr().out.splitlines()]
        return {row[0]: row[-3:] for row in rows if row}

    assert listed().keys() >= {*EXPERIMENTS, "pcrl", "priors", "all"}
    # 10 seeds of 1,000,000 steps at 10,000 a second, and 4 s beside: 1,040 s.
    flags = ("--seeds", "10", "--max-steps", "1000000", "--presets", "default")
    assert listed(*flags)["table-1"] == ["10", "17", "0"]
    assert listed("--every-fov", "--presets", "default")["fov"][0] == str(11 * 2 * 2 * 3)
    assert listed("--every-paper-run", "--presets", "paper")["fov"][0] == str(4 * 2 * 2)
    with pytest.raises(InputError, match="did you mean table-1"):
        reproduce(["table1"], "")


def test_every_case_has_a_name_of_its_own_and_a_config():
    every = [case for one in experiments(cases.EVERY_FOV) for case in one.cases if case]
    by_name = {case.name: case for case in every}
    assert all(by_name[case.name] == case for case in every)
    for arm in arms_of(every, ReproduceOptions(max_steps=100, paper_scale=2.5)):
        assert arm.config(0).max_steps == (250 if arm.is_paper else 100)


def test_the_search_finds_the_exact_table():
    np.testing.assert_equal(values.exact_table(), TABLE_1)


def test_at_the_papers_slip_nearest_averages_its_24_and_a_half_steps():
    steps = played(cases.SLIPPING, "nearest", 10_000).finish()["steps_mean"]
    assert steps == pytest.approx(24.5, abs=0.25)


def test_a_random_walk_covers_two_by_two_in_12_steps():
    # A ring of 4 takes 4 * 3 / 2 moves, and half of all steps meet a wall.
    assert theory.cover_time(2, seed=0) == pytest.approx(12, rel=0.06)


@pytest.mark.parametrize("preset", ["open-10", "open-10-paper"])
def test_a_dqns_parameters_are_counted_without_building_it(preset):
    config = overlay(load_config(preset), {"algo": "dqn", "env.robots": 3})
    network = build_network(config, build_task(config).observer(1).spec)
    assert parameters(config) == sum(one.numel() for one in network.parameters())


def test_an_interrupted_experiment_resumes_and_learns_theorem_3(spawn, tmp_path):
    words = ("reproduce", "theorem-3", "--seeds", 1, "--jobs", 1, "--out", tmp_path / "out")
    process = spawn("pcrl", *words)
    eventually(lambda: list(tmp_path.glob("out/runs/*/*/snapshots/8000.*")))
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), "the same command resumes" in process.output) == (130, True)
    succeed(*words)
    table = table_of(tmp_path / "out/theorem-3.csv")
    assert table["Learned: steps, gamma 0.5", "default"] == ["5.0"]
    assert table["Learned: steps, gamma 1, penalty 0.5", "default"] == ["4.0"]
    assert "0 of 2 runs to do" in pcrl(*words).stderr


def test_findings_agree_with_eval_and_a_frozen_planner_is_trained_first(tmp_path):
    size = ("--seeds", 1, "--max-steps", 500, "--presets", "default", "--out", tmp_path)
    succeed("reproduce", "table-1", "conventions", *size)
    (frozen,) = tmp_path.glob("runs/*-frozen/*")
    scores = evaluate(frozen, "--baseline", "frozen", "--seed", 1000, "--episodes", 1000)
    (alone,) = table_of(tmp_path / "conventions.csv")["The frozen QMIX alone", "default"]
    assert float(alone) == pytest.approx(scores["return_mean"])

    (run,) = tmp_path.glob("runs/table-1/*")
    findings = json.loads((run / FINDINGS_FILE).read_text())
    trace = evaluate(run, "--trace", "--episodes", 1)["trace"]
    assert findings["moves"] == [step["actions"] for step in trace]
    assert findings["table"][0][0] == pytest.approx(trace[0]["q"][0])
    # Along the table's moves, the second robot's best is the value of the first one's move.
    first_moves = [["up", "left"].index(moves[0]) for moves in TABLE_1_MOVES]
    for (first, second), move in zip(findings["table"], first_moves, strict=True):
        assert max(second) == pytest.approx(first[move], abs=1e-5)
