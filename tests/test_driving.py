"""The shipped floors policy as users reach it: pcrl eval, and a fleet driven from a plan."""

import json
import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from drawn_floors import grid, planned, ros, two_rooms
from forked import pcrl as command
from helpers import evaluate, succeed
from PIL import Image

import pcrl
from actors.conventions.routes.planner import quarter_turns
from common.config_files import SHIPPED, load_config
from common.policy_files import load_trained

pytestmark = pytest.mark.usefixtures("in_own_folder")
HALL = "......\n......\n..@@..\n......\n"


def test_the_shipped_weights_are_small_and_came_from_the_preset():
    shipped = load_trained(Path("floors"))
    assert SHIPPED["floors"].stat().st_size < 2_000_000
    assert shipped.config == load_config("floors")
    assert shipped.state["command"].startswith("pcrl train floors")
    assert shipped.state["counters"]["seconds"] <= 30 * 60


def test_eval_needs_no_training_on_any_kind_of_map():
    Path("floors").mkdir()  # a folder of that name which is no run
    planned(ros(two_rooms()), "--robots 3 --radius 0.2 --tool-width 0.25")
    troubles = "--episodes", 2, "--env.slip", 0.2, "--env.failures", 0.34
    for name in grid(HALL), "map.yaml", "out":
        scores = evaluate(
            "floors", "--env.map", name, "--env.robots", 3, *troubles, "--video", "a.gif"
        )
        assert (scores["completed"], scores["refused_moves"]) == (1, 0)
        assert scores["failed_robots"] >= 1
        assert Image.open("a.gif").n_frames > 5


def test_a_trained_run_drives_a_fleet_too():
    flags = "--env.map", grid(HALL), "--env.robots", 2, "--replay.warm-up", 0, "--actor.worlds", 4
    output = succeed("train", "floors", *flags, "--env.convention", "none", "--actors", 1,
                     "--max-steps", 600, "--out", "run")  # fmt: skip
    assert all(name in output for name in ("pcrl (central, masked)", "mended", "routes", "greedy"))
    planned("floor.txt", "--robots 4")
    assert len(driven(pcrl.load("run").drive("out"))[1]) == 22
    assert "use pcrl.load" in command("export", "run", "--out", "a.onnx").stderr


def driven(fleet, disturb=lambda step, moves: ({}, ())):
    """Every step's positions, and the set of them. `disturb` gives other places, and failures."""
    history, failed = [fleet.positions], ()
    while (moves := fleet.next_moves(history[-1], failed)) and fleet.remaining_cells:
        elsewhere, failed = disturb(len(history), history[-1])
        history.append({robot: move.target for robot, move in moves.items()} | elsewhere)
        assert len(history) < 1000
    assert {move.direction for move in moves.values()} == {"wait"}
    return history, {place for positions in history for place in positions.values()}


def test_moves_by_hand():
    planned(grid("......\n"), "--start 1,0 --start 2,0")
    fleet = pcrl.load("floors").drive("out/plan.json")
    assert fleet.remaining_cells == 4
    assert fleet.next_moves([(1, 0), (2, 0)]) == {0: ("left", (0, 0)), 1: ("right", (3, 0))}
    # Robot 0 did not move, and robot 1 broke down on arrival.
    moves = fleet.next_moves({0: (1, 0), 1: (3, 0)}, failed=[1])
    assert moves == {0: ("left", (0, 0)), 1: ("wait", (3, 0))}
    assert (fleet.remaining_cells, fleet.cut_off_cells) == (1, 2)
    assert fleet.next_moves({0: (0, 0)})[0].direction == "wait"
    assert fleet.remaining_cells == 0


def test_a_robot_that_falls_silent_may_be_at_either_end_of_its_move():
    planned(grid("......\n"), "--start 0,0 --start 5,0")
    fleet = pcrl.load("floors").drive("out")
    assert fleet.next_moves(fleet.positions)[1].target == (4, 0)
    fleet.next_moves([(1, 0), None], failed=iter([1]))
    assert (fleet.remaining_cells, fleet.cut_off_cells) == (2, 1)
    fleet.next_moves([(1, 0), (3, 0)])  # it has rolled on
    assert (fleet.remaining_cells, fleet.steps_in_vain) == (1, 0)
    assert fleet.next_moves([(1, 0), None])[0].target == (2, 0)
    assert fleet.steps_in_vain == 1


def test_a_plan_has_no_troubles_but_those_given_and_heeds_a_new_wall():
    plan = planned(grid("........\n" * 6), "--start 0,0 --start 7,5")
    scores = evaluate("floors", "--env.map", "out", "--episodes", 8)
    assert (scores["steps_std"], scores["failed_robots"]) == (0, 0)
    assert scores["steps_mean"] <= plan["makespan"] + 1
    grid(".@......\n" * 6)
    assert evaluate("floors", "--env.map", "out", "--episodes", 1)["steps_mean"] == 35


def test_a_metric_fleet_keeps_two_radii_apart_through_stalls_and_a_failure():
    plan = planned(ros(two_rooms(), origin=(-3, 5, 0)), "--robots 3 --radius 0.2 --tool-width 0.25")
    rng = np.random.default_rng(0)

    def disturb(step, before):
        stalled = {robot: place for robot, place in before.items() if rng.random() < 0.3}
        return (stalled | {0: before[0]}, [0]) if step > 3 else (stalled, [])

    fleet = pcrl.load("floors").drive("out")
    history, visited = driven(fleet, disturb)
    assert len(visited) + fleet.cut_off_cells == plan["summary"]["covered_cells"]
    assert fleet.cut_off_cells < len(visited)
    for positions in history:
        assert min(math.dist(*pair) for pair in combinations(positions.values(), 2)) > 0.4 - 1e-6


def test_without_troubles_the_fleet_keeps_to_long_lanes():
    plan = planned(grid(("." * 20 + "\n") * 14), "--robots 2")
    history, _ = driven(pcrl.load("floors").drive("out"))
    paths = np.array([list(positions.values()) for positions in history]).swapaxes(0, 1)
    assert len(history) - 1 <= plan["makespan"] + 2
    assert sum(map(quarter_turns, paths)) < 1.3 * sum(plan["summary"]["turns"])


def test_a_position_is_taken_for_the_nearest_cell():
    planned(ros(two_rooms()), "--start 1,1")
    fleet = pcrl.load("floors").drive("out")
    fleet.next_moves(np.array([[1.08, 0.95]]))
    assert fleet.positions == {0: (1, 1)}


def test_a_stored_plan_is_driven_by_its_ids():
    for path in Path(__file__).parent.glob("stored/plans/**/*.json"):
        plan = json.loads(path.read_text())
        fleet = pcrl.load("floors").drive(path)
        assert list(driven(fleet)[0][-1]) == plan["robots"]
    assert plan


@pytest.mark.parametrize(
    ("positions", "failed", "cause"),
    [
        ([(0, 0)], (), "each of the 2 robots"),
        ({0: (0, 0)}, (), "robot 1's position"),
        ({0: (0, 0), 1: (1, 1)}, [7], "no such robot: 7"),
        ([(0, 0), (2, 0)], (), "robot 1 at 2,0 is off"),
        ([(0, 0), (0, 0)], (), "robot 0 is nearer to another"),
        ([(0, 0), (1, 1)], [False, True], "list the ids"),
        ([(0, 0), (1, 1)], np.array([False, True]), "list the ids"),
        ([(0, 0), (1, 1)], {0: False, 1: True}, "list the ids"),
        ([(0, 0), (1, 1)], 1, "list the ids"),
        (None, (), "each of the 2 robots"),
        ([(0, 0), (3, 0)], (), "no way leads from robot 1's"),
        ([(0, 0), (math.nan, 0)], [0], "two finite numbers"),
        ([(0, 0), "ab"], (), "two finite numbers"),
    ],
)
def test_bad_positions_change_nothing(positions, failed, cause):
    planned(grid("..@.\n..@.\n"), "--start 0,0 --start 1,1")
    fleet = pcrl.load("floors").drive("out")
    with pytest.raises(pcrl.InputError, match=cause):
        fleet.next_moves(positions, failed)
    assert (fleet.positions, fleet.remaining_cells) == ({0: (0, 0), 1: (1, 1)}, 2)


def test_what_cannot_be_driven():
    planned(grid(HALL), "--robots 2 --allow-sharing")
    with pytest.raises(pcrl.InputError, match="--allow-sharing"):
        pcrl.load("floors").drive("out")
    with pytest.raises(pcrl.InputError, match="needs a plan"):
        pcrl.load("floors").act({"robot_0": 0})
    result = command("train", "floors", "--env.map", ros(two_rooms()))
    assert result.returncode == 2 and "is for pcrl eval floors" in result.stderr
