import json
import runpy
from pathlib import Path

import pytest
from hand_plans import metric_plan, plan, wait, walk, white

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "execute_plan.py"))
simulate = EXAMPLE["simulate"]

# Robot 5 follows robot 3 along a corridor.
WAITS = [wait(5, 1, 3, 1), wait(5, 2, 3, 2)]
QUEUE = plan("----", walk(1, 0, "rr."), walk(0, 0, ".rr"), robots=[3, 5], waits=WAITS)


def test_a_robot_leaves_once_the_other_has_arrived():
    traffic = EXAMPLE["Traffic"](WAITS)
    assert (traffic.may_leave(5, 0), traffic.may_leave(5, 1)) == (True, False)
    assert list(traffic.reached(3, 1)) == [5]
    assert (traffic.may_leave(5, 1), traffic.may_leave(5, 2)) == (True, False)


def test_every_wait_prevents_collisions():
    assert simulate(QUEUE, 200) == (0, 0)
    for kept in WAITS:
        assert simulate(QUEUE | {"waits": [kept]}, 200)[0] > 0


def test_a_cycle_of_waits_is_a_deadlock():
    assert simulate(QUEUE | {"waits": [*WAITS, wait(3, 0, 5, 2)]}, 5) == (0, 5)


def test_finished_and_idle_robots_are_in_the_way():
    assert simulate(plan("---", walk(0, 0, "rr"), walk(1, 0, "..")), 5) == (5, 0)
    assert simulate(plan("---", walk(0, 0), walk(1, 0)), 5) == (0, 0)
    assert simulate(metric_plan(white(20, 20), walk(1, 1), walk(1, 2), radius=0.3), 5) == (5, 0)


def test_discs_collide_without_sharing_a_cell():
    def collisions(**changes):
        paths = walk(1, 1, "r.."), walk(0, 2, ".r."), walk(1, 5, "...")
        return simulate(metric_plan(white(30, 30), *paths, **changes), 100)[0]

    assert collisions(radius=0.25) == 0
    assert collisions(radius=0.34) > 0
    assert collisions(radius=0.34, waits=[wait(1, 1, 0, 1)]) == 0
    assert collisions(radius=0.25, shifted=[[1, 5, 0.75, 1.4]]) == 100


def test_the_command(tmp_path, capsys):
    (tmp_path / "plan.json").write_text(json.dumps(QUEUE), encoding="utf-8-sig")
    assert EXAMPLE["main"]([str(tmp_path), "--runs", "50"]) == 0
    assert capsys.readouterr().out == "50 runs: 0 with a collision, 0 with a deadlock\n"
    assert EXAMPLE["main"]([str(tmp_path / "plan.json"), "--runs", "50", "--ignore-waits"]) == 1
    with pytest.raises(SystemExit, match="2"):
        EXAMPLE["main"]([str(tmp_path / "absent.json")])
