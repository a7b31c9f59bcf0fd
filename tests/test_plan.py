"""pcrl plan and replan, on floors drawn here."""

import json
import math
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from drawn_floors import KEYS, grid, planned, points, room, ros, table, two_rooms
from helpers import pcrl, succeed
from PIL import Image

from common.errors import InputError, RunError
from pcrl.planning import carry_out
from pcrl.planning.clearance import Space
from pcrl.planning.command import plan, replan
from pcrl.planning.occupancy import Raster
from pcrl.planning.waits import stops_of
from pcrl.planning.waypoints import as_csv, as_nav2, waypoints_of
from pcrl.verifying.command import verify

EXECUTOR = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "execute_plan.py"))
STORED = Path(__file__).parent / "stored" / "plans"
pytestmark = pytest.mark.usefixtures("in_own_folder")


def test_the_command_writes_a_plan_that_verifies_and_repeats(monkeypatch):
    source = ros(two_rooms(), origin=(-3, -1, 0))
    flags = (source, "--start", "-1.5,0.5", "--start", "-.5,-0.5", "--return-home")
    printed = succeed("plan", *flags, "--seconds", 0.3, "--out", "out")
    names = ["plan.gif", "plan.json", "plan.png", "robot-0.csv", "robot-0.yaml", "robot-1.csv"]
    assert sorted(path.name for path in Path("out").iterdir()) == [
        *names, "robot-1.yaml", "summary.txt",
    ]  # fmt: skip
    assert printed.startswith(Path("out/summary.txt").read_text())
    assert Image.open("out/plan.gif").n_frames > 10 and Image.open("out/plan.png").width >= 1400
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "holds" in succeed("verify", "out/plan.json")
    first = json.loads(Path("out/plan.json").read_text())
    if rounds := first["search"]["iterations"]:
        again = ("--seed", first["search"]["seed"], "--iterations", rounds, "--out", "again")
        assert plan([*flags, *map(str, again)], "pcrl") == 0
        assert json.loads(Path("again/plan.json").read_text()) == first
    refused = pcrl("plan", source, "--start", "-0.85,-0.8", "--out", "other")
    assert refused.returncode == 2 and refused.stderr.count("\n") == 1


def test_t17_a_robot_enters_a_door_that_it_fits_and_else_the_room_is_reported(capsys):
    source = ros(two_rooms())
    entered = planned(source, "--start 1,1 --radius 0.2")
    assert entered["unreachable_cells"] == 0 and points(0)[:, 0].max() > 3.9
    assert entered["summary"]["unreachable_m2"] < 0.05
    shut_out = planned(source, "--start 1,1 --radius 0.3")
    assert points(0)[:, 0].max() <= 1.8 + 1e-6 and shut_out["unreachable_cells"] >= 9
    assert shut_out["summary"]["unreachable_m2"] == pytest.approx(4, abs=0.15)
    assert "Unreachable: 4.0" in capsys.readouterr().out


def slanted_wall(door):
    """A room of 4 m, cut by a diagonal wall with a gap of about 0.6 m."""
    pixels = room(4, 4)
    rows, columns = np.indices(pixels.shape)
    pixels[(abs(rows - columns) < 2) & (abs(rows + columns - door) > 9)] = 0
    return pixels


def bent_corridor():
    """Two rooms, joined by an L that is 0.5 m wide."""
    pixels = np.zeros((90, 90), np.uint8)
    pixels[2:42, 2:42] = pixels[58:88, 48:88] = pixels[17:27, 40:72] = pixels[17:60, 62:72] = 254
    return pixels


@pytest.mark.parametrize(
    ("pixels", "flags"),
    [
        *((slanted_wall(door), "--start 0.6,0.8") for door in range(60, 110, 7)),
        (bent_corridor(), "--start 1,3 --radius 0.23"),
        *((two_rooms(), f"--start {x},{y} --radius 0.2") for x in (1.9, 2.15) for y in (1.27, 1.3)),
        (two_rooms(), "--start 1,1 --radius 0.245 --tool-width 0.7"),
    ],
)
def test_no_room_is_lost_behind_a_way_that_the_robot_fits(pixels, flags):
    made = planned(ros(pixels), flags)
    assert made["unreachable_cells"] == 0
    assert made["summary"]["covered_m2"] > 0.7 * made["summary"]["floor_m2"]


@pytest.mark.parametrize("degrees", [0, 25])
def test_doors_that_no_one_grid_could_meet_are_all_entered(degrees):
    pixels = room(8.3, 3)
    for wall, door in ((42, 5), (84, 26), (126, 47)):
        pixels[:, wall : wall + 2] = 0
        pixels[door : door + 11, wall : wall + 2] = 254
    turned = Image.fromarray(pixels).rotate(degrees, expand=True, fillcolor=205)
    made = planned(ros(np.array(turned)), "--robots 2 --radius 0.2")
    assert made["unreachable_cells"] == 0
    assert math.degrees(made["grid"]["yaw"]) == pytest.approx(degrees, abs=0.5)
    assert made["summary"]["covered_m2"] > 0.7 * made["summary"]["floor_m2"]


def test_t18_paths_begin_and_end_at_the_very_starts():
    source = ros(two_rooms(), origin=(-7.14, -7.83, 0))
    planned(source, "--start -6.333,-7.01 --start -3.5,-6.2 --return-home")
    assert points(0)[[0, -1]].tolist() == [[-6.333, -7.01]] * 2
    assert points(1)[[0, -1]].tolist() == [[-3.5, -6.2]] * 2
    with pytest.raises(InputError, match=r"robot 1's start -4.99,-7.5 is in a wall"):
        planned(source, "--start -6.333,-7.01 --start -4.99,-7.5")


def test_an_origins_yaw_turns_the_routes():
    planned(ros(room(2, 0.4), origin=(10, 20, math.pi / 2)), "--start 9.7,20.3 --radius 0.2")
    assert points(0) == pytest.approx(np.array([[9.7, 20.3], [9.7, 21.9]]))


def test_t19_a_jump_through_a_wall_fails_verify(capsys):
    made = planned(ros(two_rooms()), "--start 0.3,0.3 --radius 0.2")
    path = made["paths"][0]
    path[1] = [path[0][0] + 8, path[0][1]]
    Path("out/plan.json").write_text(json.dumps(made))
    assert verify(["out"], "pcrl") == 1
    assert "wall" in capsys.readouterr().out.split("does not hold")[1]


def test_nothing_is_written_if_the_check_fails(monkeypatch):
    def stopping_short(*arguments, search=carry_out.plan_paths):
        outcome = search(*arguments)
        return type(outcome)(outcome.paths[:, :-1], 0, 0)

    monkeypatch.setattr(carry_out, "plan_paths", stopping_short)
    with pytest.raises(RunError, match="failed its check"):
        planned(grid("R....\n"), "")
    assert not Path("out").exists()


@pytest.mark.parametrize("home", ["", "--return-home"])
def test_t20_four_robots_pass_a_corridor_at_any_speeds(home):
    floor = "....@@@@......\n" * 2 + "..............\n" + "....@@@@......\n" * 2
    made = planned(grid(floor), f"--start 0,0 --start 0,1 --start 0,2 --start 0,3 {home}")
    paths = np.array(made["paths"]) @ (1, 100)
    assert sum((path % 100).max() > 7 for path in paths) >= 2
    for now, then in zip(paths.T, paths.T[1:], strict=False):
        assert len(set(then)) == 4
        assert not any(then[a] == now[b] for a in range(4) for b in range(4) if a != b)
    assert EXECUTOR["simulate"](made, 1000) == (0, 0)
    assert EXECUTOR["simulate"](made, 100, ignore_waits=True)[0] > 0


@pytest.mark.parametrize("tool", [0.2, 0.3, 0.4, 0.7])
def test_docked_discs_pass_a_door_at_any_speeds(tool):
    flags = f"--robots 3 --dock 0.5,0.5 --radius 0.2 --tool-width {tool} --return-home"
    made = planned(ros(two_rooms()), flags)
    assert made["unreachable_cells"] == 0 and points(0)[0].tolist() == [0.5, 0.5]
    assert EXECUTOR["simulate"](made, 100) == (0, 0)
    rows = {f"{robot}@{row['step']}": row for robot in range(3) for row in table(robot)}
    awaited = {need for row in rows.values() for need in row["wait_for"].split()}
    assert awaited and awaited <= set(rows)


def test_t21_coverage_is_measured_on_the_map_and_the_rest_is_reported():
    """One lane of 0.4 m in a corridor of 0.5 m sweeps 3.6 m by 0.4 m, and two half discs."""
    summary = planned(ros(room(4, 0.5)), "--start 0.3,0.35 --radius 0.2")["summary"]
    assert summary["floor_m2"] == 2
    assert summary["covered_m2"] == pytest.approx(3.6 * 0.4 + math.pi * 0.2**2, abs=0.01)
    assert summary["missed_m2"] + summary["unreachable_m2"] == pytest.approx(0.434, abs=0.01)


def test_a_strip_along_a_wall_gets_a_lane_of_its_own():
    made = planned(ros(room(4, 1.1)), "--robots 1 --radius 0.2")
    assert made["summary"]["covered_m2"] > 0.9 * 4.4  # two lanes could sweep 73%


def test_t22_unknown_grey_stays_out_by_default():
    pixels = room(4, 2)
    pixels[2:-2, 42:-2] = 205
    source = ros(pixels)
    assert planned(source, "--robots 1 --radius 0.2")["summary"]["floor_m2"] == 4
    assert points(0)[:, 0].max() <= 1.9 + 1e-6
    assert planned(source, "--robots 1 --grey-is-free")["summary"]["floor_m2"] == 8


def test_a_mask_of_another_scale_and_origin_keeps_robots_out():
    mask = ros(np.zeros((10, 2), np.uint8), "mask", (3.1, -1, 0), KEYS.replace("0.05", "0.5"))
    made = planned(ros(room(4, 2)), f"--robots 2 --radius 0.2 --keepout {mask}")
    assert made["summary"]["floor_m2"] == 6
    assert max(points(robot)[:, 0].max() for robot in (0, 1)) <= 2.9 + 1e-6


def test_a_plain_picture_is_a_grid_or_with_a_resolution_metric():
    Image.fromarray(np.array([[255, 255, 0, 255], [255, 205, 0, 255]], np.uint8)).save("a.PNG")
    made = planned("a.PNG", "--start 0,1")
    assert made["paths"] == [[[0, 1], [0, 0], [1, 0]]] and made["unreachable_cells"] == 2
    made = planned("a.PNG", "--start 0.5,0.5 --resolution 1 --tool-width 1")
    assert points(0).tolist() == [[0.5, 0.5], [0.5, 1.5], [1.5, 1.5]]


def test_robots_that_share_a_mark_dock_around_it_unless_they_may_share():
    assert [path[0] for path in planned("table-1", "--allow-sharing")["paths"]] == [[2, 2]] * 2
    assert [path[0] for path in planned("table-1", "")["paths"]] == [[2, 2], [2, 1]]


def test_clear_floor_need_not_be_covered():
    made = planned(grid("--R-.\n"), "")
    assert made["paths"] == [[[2, 0], [3, 0], [4, 0]]]


@pytest.mark.parametrize("home", ["", "--return-home"])
def test_t23_a_replan_starts_where_the_robots_are_and_covers_the_rest(home):
    old = planned(grid("..........\n" * 8), f"--robots 3 {home}")
    step = int(0.4 * old["makespan"])
    done = {tuple(cell) for path in old["paths"] for cell in path[: step + 1]}
    blocked = min({(x, y) for x in range(1, 9) for y in range(1, 7)} - done)
    flags = "--at {} --drop 1 --block {},{}".format(step, *blocked)
    new = planned("out/plan.json", flags, "rest", replan)
    assert new["robots"] == [0, 2] and new["homes"] == old["homes"][::2]
    assert [path[0] for path in new["paths"]] == [path[step] for path in old["paths"][::2]]
    visited = {tuple(cell) for path in new["paths"] for cell in path}
    assert blocked not in visited and len(visited | done) == 79
    assert new["makespan"] < 40  # that all 79 cells would take
    assert table(2, "rest") and not Path("rest/robot-1.csv").exists()
    last = planned("rest", f"--at {new['makespan']} --drop 0", "last", replan)
    assert (last["robots"], last["makespan"], last["blocked"]) == ([2], 0, [list(blocked)])


def test_a_robot_that_stopped_early_is_credited_only_with_what_it_drove():
    old = planned(grid("R.........\n@@@@@@@@@.\nR.........\n"), "")
    assert old["makespan"] == 10
    new = planned("out", "--at 9 --at 1@2 --drop 1", "new", replan)
    assert new["driven"] == [old["paths"][0][:10], old["paths"][1][:3]]
    assert new["paths"][0][-1] == [3, 2]


def test_a_replan_finds_a_new_door_and_takes_a_new_mask():
    pixels = two_rooms()
    pixels[:, 42:44] = 0
    assert planned(ros(pixels), "--start 1,1 --radius 0.2")["unreachable_cells"] > 20
    ros(two_rooms())
    assert planned("out", "--at 1", "new", replan)["unreachable_cells"] == 0
    mask = ros(np.zeros((60, 40), np.uint8), "mask", (3.2, 0, 0))
    planned("out", f"--at 1 --keepout {mask}", "new", replan)
    assert 2.4 < points(0, "new")[:, 0].max() <= 3 + 1e-6
    with pytest.raises(InputError, match="wholly off the map"):
        planned("out", f"--at 1 --keepout {ros(pixels, 'far', (9, 0, 0))}", "new", replan)


def test_a_blocked_door_cuts_off_a_room_and_a_home(caplog):
    old = planned(ros(two_rooms()), "--start 1,1 --radius 0.2 --return-home")
    new = planned("out", "--at 0 --block 2.15,1.3", "shut", replan)
    assert new["unreachable_cells"] > 20 and points(0, "shut")[:, 0].max() < 2
    far = int(EXECUTOR["places_of"](old)[0].real.argmax())
    assert planned("out", f"--at {far} --block 2.15,1.3", "lost", replan)["homes"] == [None]
    assert "robot 0 can no longer reach its home" in caplog.text


def test_a_replan_goes_by_the_map_as_it_is_now():
    planned(grid("R...\n....\n"), "")
    grid("R..@\n...@\n")
    assert planned("out", "--at 0", "new", replan)["makespan"] == 5
    grid("R..\n...\n")
    with pytest.raises(InputError, match="grown or moved"):
        planned("out", "--at 0", "new", replan)


@pytest.mark.parametrize("stored", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_plan_verifies_and_replans(stored):
    """Never regenerate one: migrate it."""
    shutil.copy(stored, "plan.json")
    assert verify(["plan.json"], "pcrl") == 0
    old, new = json.loads(stored.read_text()), planned("plan.json", "--at 3", command=replan)
    assert [path[0] for path in new["paths"]] == [path[3] for path in old["paths"]]
    assert new["summary"]["covered_cells"] == old["summary"]["covered_cells"]


@pytest.mark.parametrize(
    ("begin", "end", "gap"),
    [
        ((3, 5.5), (3, 5.5), 2),  # beside the square from (5, 5) to (6, 6)
        ((2, 1.5), (4.4, 4.2), 1),  # its end faces the corner
        ((3, 5), (5, 3), math.sqrt(2)),  # its middle does
        ((5.5, 3), (5.5, 8), 0),
        ((0.5, 5), (2, 5), 0.5),  # the image's border
    ],
)
def test_clearance_is_exact(begin, end, gap):
    free = np.ones((11, 11), bool)
    free[5, 5] = False
    for radius, fits in ((gap + 1e-5, False), (gap, True))[: 1 + bool(gap)]:
        space = Space(Raster(free, ~free), None, radius)
        assert space.is_clear(np.array(begin), np.array(end)) == fits


def test_waypoints_are_corners_and_waits():
    path = np.array(
        [[0, 0], [1, 0], [2, 0], [2, 0], [2, 0], [3, 0], [4, 0], [4, 1], [4, 2], [4, 3]]
    )
    path = np.vstack([path, path[-1]])
    waits = [{"step": 4, "for": 7, "reached": 3}, {"step": 8, "for": 2, "reached": 8}]
    waypoints = waypoints_of(path, stops_of(path[None])[0], waits)
    assert as_csv(waypoints).splitlines() == [
        "step,x,y,yaw,wait_steps,wait_for",
        "0,0,0,0.0,0,",
        "2,2,0,0.0,2,7@3",
        "6,4,0,1.5707963,0,",
        "8,4,2,1.5707963,0,2@8",
        "9,4,3,1.5707963,0,",
    ]
    loaded = yaml.safe_load(as_nav2(waypoints * 3))["waypoints"]
    assert list(loaded) == [f"waypoint{number}" for number in range(15)]
    assert loaded["waypoint2"] == {"pose": [4, 0, 0], "orientation": [0.7071068, 0, 0, 0.7071068]}
