import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hand_plans import image_file, metric_plan, plan, ros, source, wait, walk, white
from PIL import Image

from common.errors import InputError
from pcrl.verifying import routes, sources
from pcrl.verifying.command import verify
from pcrl.verifying.floors import build_floor
from pcrl.verifying.schema import Source, parse_plan
from pcrl.verifying.verdict import judge


def faults(document):
    return "\n".join(judge(document).faults)


def decoded(given, grey_is_free=False):
    return sources.decode(Source(**given), "map", grey_is_free)


def states(given, grey_is_free=False):
    raster = decoded(given, grey_is_free)
    return "".join(np.select([raster.free, raster.occupied], [".", "@"], "?").ravel())


def test_the_verifier_shares_no_code_with_the_planner():
    code = "import sys, pcrl.verifying.command; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    foreign = ("pcrl.planning", "actors", "common.maps", "numba", "torch")
    assert not [name for name in loaded if name.startswith(foreign)]


def test_text_maps():
    assert states(source("TYPE octile\nheight 2\nwidth 4\nmap\n\n .gS@ \nOtW.\n")) == "...@@@@."
    task = decoded(source("r.-\n@2."))
    assert (task.free.sum(), task.to_cover.tolist()) == (5, [[0, 1, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    ("keys", "grey_is_free", "expected"),
    [
        ({}, False, "@@??.?."),
        ({}, True, "@@??..."),
        ({"free_thresh": 0.196}, True, "@@????."),
        ({"negate": "true"}, False, ".???@@@"),
        ({"negate": 1}, True, "..??@@@"),
        ({"mode": "Raw", "negate": 1}, False, ".??@???"),
        ({"mode": "scale", "occupied_thresh": 0.648}, False, "@@@?.?."),
        ({"free_thresh": 0.7}, False, "@@...?."),
    ],
)
def test_grey_levels(keys, grey_is_free, expected):
    pixels = np.array([[0, 50, 90, 100, 204, 205, 254]], np.uint8)
    assert states(ros(pixels, **keys), grey_is_free) == expected


def test_kinds_of_image():
    row = np.array([[0, 205, 206]], np.uint8)
    grey = Image.fromarray(row)
    deep = np.array([[0, 205 * 257 + 128, 205 * 257 + 129]], np.uint16)
    for data in (
        image_file(grey, "PPM"),
        image_file(grey.convert("RGB"), "BMP"),
        image_file(grey.convert("P")),
        image_file(deep),
        b"P5 3 1 65535\n" + deep.astype(">u2").tobytes(),
    ):
        assert states(source(data=data)) == "@?."
    assert states(source(data=image_file(row > 0))) == "@.."
    assert states(source(data=image_file(white(1, 2), "JPEG"))) == ".."
    assert states(source(data=image_file(grey.convert("P"), transparency=0))) == "??."
    # Yellow's luma is 226, though the mean of its channels is 170.
    coloured = np.array([[(255, 255, 0, 255), (255, 255, 255, 254), (0, 0, 0, 0)]], np.uint8)
    assert (states(ros(coloured)), states(ros(coloured, mode="raw"))) == (".??", "??.")


def test_a_turned_maps_pixels():
    given = ros(white(4, 3), "5e-1", (10, 20, np.pi / 2))
    given["text"] = given["text"].replace("resolution", "Resolution")
    # Row 0, column 2 is 1.25 m along the map and 1.75 m up it.
    assert decoded(given).frame.to_map(np.array(2 + 0j)) == pytest.approx(8.25 + 21.25j)


ROOM = "...@.\n...@."


def room(**changes):
    paths = walk(0, 0, "rr"), walk(2, 1, "ll")
    return plan(ROOM, *paths, robots=[4, 7], unreachable_cells=2) | changes


def test_a_good_plan():
    verdict = judge(room(homes=[[2, 0], None], lower_bound=2, anything="else"))
    assert (verdict.faults, verdict.cells, verdict.areas) == ([], 6, None)
    assert verdict.coverage_lines() == [
        "Covers 6 of 6 reachable cells.",
        "Unreachable: 2 cells. Largest: 2 cells at (4, 1).",
    ]
    assert not faults(plan("R-", walk(0, 0)))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"makespan": 3}, "robot 4 has 2 steps, but the makespan is 3"),
        ({"paths": [walk(0, 0, "rr"), walk(2, 1, "l")]}, "robot 7 has 1 step,"),
        ({"lower_bound": 3}, "lower bound 3 exceeds"),
        ({"homes": [None, [2, 1]]}, "robot 7, step 2: ends at (0, 1), not at its home (2, 1)"),
        ({"paths": [walk(0, 0, "ru"), walk(2, 1, "ll")]}, "robot 4, step 2: (1, -1) is outside"),
        ({"paths": [walk(0, 0, "rr"), walk(2, 1, "r.")]}, "(2, 1) to (3, 1) meets a wall"),
        ({"paths": [walk(0, 0, "r."), walk(2, 1, "ll")]}, "no robot visits (2, 0)"),
        ({"unreachable_cells": 1}, "counts 1 unreachable cell, but the map has 2"),
        ({"unreachable_cells": 3}, "but the map has 2"),
        ({"blocked": [[1, 1]]}, "robot 7, step 0: its move from (2, 1) to (1, 1) meets a wall"),
        ({"blocked": [[5, 0]]}, "the blocked cell (5, 0) is outside"),
        ({"driven": [[[0, 2]]]}, "the driven cell (0, 2) is outside"),
        ({"driven": [[[0, 0], [2, 0]]]}, "a driven stretch jumps to (2, 0)"),
        ({"keepout": ros(np.eye(2, 5, dtype=bool) == 0)}, "(0, 0) to (1, 0) meets a wall"),
        ({"waits": [wait(4, 0, 0, 0)]}, "a robot or a move that the plan lacks"),
        ({"waits": [wait(4, 2, 7, 0)]}, "a robot or a move that the plan lacks"),
        ({"waits": [wait(4, 0, 7, 3)]}, "a robot or a move that the plan lacks"),
        ({"waits": [wait(4, 0, 7, 2), wait(7, 1, 4, 1)]}, "robot 7 at step 1 in (1, 1)"),
        ({"waits": [wait(4, 0, 4, 1)]}, "the waits deadlock"),
    ],
)
def test_a_bad_plan(changes, words):
    assert words in faults(room(**changes))


def test_a_jump_through_a_wall_is_both():
    across = faults(plan("-@-\n---", [[0, 0], [2, 0]]))
    assert "jumps from (0, 0) to (2, 0)" in across
    assert "meets a wall" in across
    assert faults(plan("-@-\n---", [[0, 1], [2, 1]])).count("robot 0") == 1


def test_many_faults_are_counted():
    assert judge(plan("." * 9, walk(0, 0))).faults[3:] == ["cells that no robot visits: 5 more"]


def test_a_replan_counts_what_was_driven():
    replan = plan(".....", walk(3, 0, "r"), blocked=[[2, 0]], driven=[walk(1, 0, "rr"), []])
    verdict = judge(replan | {"unreachable_cells": 1})
    assert (verdict.faults, verdict.cells) == ([], 3)


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ([walk(0, 0, "r"), walk(1, 0, "l")], "robots 0 and 1, step 0: swap (0, 0) and (1, 0)"),
        ([walk(0, 0, "rr"), walk(2, 0, "..")], "robots 0 and 1, step 2: share (2, 0)"),
        ([walk(1, 0), walk(1, 0)], "step 0: both start this step in (1, 0)"),
    ],
)
def test_collisions(paths, words, monkeypatch):
    assert words in faults(plan("---", *paths))
    assert not faults(plan("---", *paths, allow_sharing=True))
    monkeypatch.setattr(routes, "BATCH", 0)
    assert words in faults(plan("---", *paths))


def test_waits_may_form_a_chain_and_come_early():
    paths = walk(2, 0, "rr..."), walk(1, 0, ".rr.."), walk(0, 0, "..rr.")
    waits = [wait(1, 1, 0, 1), wait(1, 2, 0, 2), wait(2, 2, 1, 2), wait(2, 3, 1, 3)]
    assert not faults(plan("-----", *paths, waits=waits))
    assert not faults(plan("-----", *paths, waits=[wait(1, 0, 0, 2), wait(2, 0, 1, 3)]))
    for left_out in waits:
        found = faults(plan("-----", *paths, waits=[each for each in waits if each != left_out]))
        assert f"robot {left_out['robot']}, step {left_out['step']}: may move to" in found


def test_a_robot_may_not_pass_another_between_its_moves():
    paths = walk(0, 0, "r..r"), walk(1, 1, ".ud.")
    waits = [wait(1, 1, 0, 1), wait(0, 3, 1, 3)]
    assert "a wait is missing" in faults(plan("---\n---", *paths, waits=waits))


def test_discs_touch_between_steps():
    """Following round a corner, the centres come within 0.5 / sqrt(2) m."""
    paths = walk(0, 0, "r"), walk(1, 0, "d")
    assert "come within 0.353553 m" in faults(metric_plan(white(10, 10), *paths, radius=0.18))
    assert "come within" not in faults(metric_plan(white(10, 10), *paths, radius=0.17))


def test_wide_robots_need_waits_on_other_cells():
    def lacks_a_wait(radius, *waits):
        paths = walk(1, 1, "r.."), walk(0, 2, ".r.")
        document = metric_plan(white(20, 20), *paths, radius=radius, waits=list(waits))
        return "a wait is missing" in faults(document)

    assert not lacks_a_wait(0.25)
    assert lacks_a_wait(0.26)
    assert not lacks_a_wait(0.26, wait(1, 1, 0, 1))


def test_clearance_is_to_a_pixels_corner():
    pixels = white(10, 10)
    pixels[6, 6] = 0  # its top left corner is (0.6, 0.4), which is 0.25 m from (0.45, 0.6)
    obstacle = build_floor(parse_plan(metric_plan(pixels, walk(0, 0)))).walls
    point = np.array([0.45 + 0.6j, 0.25 + 0.75j, 2 + 0.5j])
    np.testing.assert_allclose(obstacle.clearance(point, point, 1), [0.25, 0.25, 0])


def test_a_move_may_graze_what_its_ends_clear():
    pixels = white(5, 10)
    pixels[0, 5] = 0
    assert not faults(metric_plan(pixels, walk(0, 0, "r"), radius=0.15))
    found = faults(metric_plan(pixels, walk(0, 0, "r"), radius=0.15001))
    assert "robot 0, step 0: its move from (0, 0) at (0.25, 0.25) m" in found
    assert "is 0.15 m from a wall" in found


def two_rooms(*path, **changes):
    """Rooms of 2 m by 3 m, and between them a wall of 1 m with a door of 0.5 m."""
    pixels = white(30, 50)
    pixels[:, 20:30] = 0
    pixels[12:17, 20:30] = 254
    return metric_plan(pixels, walk(*path), pitch=1, **changes)


DOOR = [[2, 1, 2.5, 1.55]]


def test_a_door_lets_a_small_robot_through():
    verdict = judge(two_rooms(0, 0, "rdlrdlr" + "urrurdlrdl", radius=0.2, shifted=DOOR))
    assert (verdict.faults, verdict.cells) == ([], 13)
    stays = judge(two_rooms(0, 0, "rdlrdl", radius=0.2, shifted=DOOR))
    assert "cells that no robot visits: 4 more" in stays.faults
    assert stays.areas.missed > 6


@pytest.mark.parametrize("radius", [0.3, 0.26])
def test_a_far_room_is_unreachable(radius):
    verdict = judge(two_rooms(0, 0, "rdlrdl", radius=radius, unreachable_cells=6))
    area, x, _ = verdict.areas.pieces[0]
    assert not verdict.faults
    assert 6 < area < 6.5
    assert x > 3
    assert verdict.areas.unreachable_pixels[:, 30:].all()
    assert f"Largest: {area:.2f} m² at ({x:.2f}, " in verdict.coverage_lines()[-2]


def test_a_door_off_the_grid_leaves_the_room_missed():
    verdict = judge(two_rooms(0, 0, "rdlrdl", radius=0.24, unreachable_cells=6))
    assert (verdict.faults, verdict.areas.unreachable) == ([], 0)


def test_the_borderline_may_be_read_either_way():
    """The door is as wide as the robot."""
    shifted = [[1, 1, 1.5, 1.55], *DOOR, [3, 1, 3.5, 1.55]]
    for count, holds in ((0, True), (7, True), (8, False)):
        stays = two_rooms(0, 0, "rdlrdl", radius=0.25, shifted=shifted, unreachable_cells=count)
        assert (not faults(stays)) == holds
    enters = two_rooms(0, 0, "rdlrdlrurr", radius=0.25, shifted=shifted)
    assert "no robot visits (4, 1)" in faults(enters)


def test_a_strip_beside_the_tool_is_missed():
    """A lane of 5 by 20 pixels, less a pixel at each corner, in a room of 7 by 20."""
    areas = judge(metric_plan(white(7, 20), walk(0, 0, "rrr"))).areas
    found = areas.floor, areas.covered, areas.missed, areas.unreachable
    assert found == pytest.approx((1.4, 0.96, 0.44, 0))
    assert areas.missed_pixels[5:].all()
    replan = metric_plan(white(7, 20), walk(2, 0, "r"), driven=[walk(0, 0, "rr")])
    assert judge(replan).areas.covered == pytest.approx(0.96)


def test_a_mask_has_its_own_frame():
    # Turned by a quarter, its black pixel spans x from 1.5 to 2 and y from 0 to 0.5.
    mask = ros(np.array([[128], [0]], np.uint8), 0.5, (2, 0, np.pi / 2))
    verdict = judge(metric_plan(white(5, 20), walk(0, 0, "rr"), keepout=mask))
    assert (verdict.faults, verdict.areas.floor) == ([], pytest.approx(0.75))
    assert "meets a keep-out" in faults(metric_plan(white(5, 20), walk(0, 0, "rrr"), keepout=mask))


def test_a_blocked_cell_is_a_disc():
    def blocked(radius):
        changes = {"radius": radius, "blocked": [[3, 1]], "unreachable_cells": 0}
        return faults(metric_plan(white(15, 25), walk(1, 1, "r"), **changes))

    assert "is 0.24 m from a blocked cell" in blocked(0.26)
    assert "blocked" not in blocked(0.25)


def test_the_grid_must_be_honest():
    short = metric_plan(white(5, 20), walk(0, 0, "r"))
    short["grid"]["columns"] = 2
    assert faults(short) == "the grid stops short of the floor at (1.95, 0.45) m"
    far = metric_plan(white(5, 20), walk(0, 0, "rrr"), shifted=[[3, 0, 0.3, 0.25]])
    assert "is shifted by more than 2 cells" in faults(far)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format": 2}, "has format 2"),
        ({"paths": [[[0, 0.5]], [[1, 1]]]}, "paths.0.0.1"),
        ({"paths": [[[0, 10**30]], [[1, 1]]]}, "paths.0.0.1"),
        ({"paths": [[], []]}, "paths.0"),
        ({"robots": [1, 1]}, "appears twice"),
        ({"homes": []}, "differ in length"),
        ({"waits": [{"robot": 4}]}, "waits.0.step"),
        ({"map": source()}, "map: holds neither"),
        ({"map": source("..\n.")}, "rows differ"),
        ({"map": source(".é")}, "unknown character"),
        ({"map": source("type octile\nheight 2\nwidth 1\nmap\n..")}, "its header"),
        ({"map": {"image": "AAAA"}}, "damaged"),
        ({"map": source(data=image_file(white(9, 9))[:45])}, "not a whole"),
        ({"map": source(data=b"P5 9000 9000 255\n")}, "pixels"),
        ({"map": source(data=b"P5 90000 90000 255\n")}, "pixels"),
        ({"map": source("a: [", b"x")}, "not valid YAML"),
        ({"map": ros(white(2, 5), mode="fuzzy")}, "map: mode"),
        ({"map": ros(white(2, 5), "nan")}, "map: resolution"),
        ({"map": ros(white(2, 5))}, "grid: a plan has one if"),
        ({"keepout": ros(white(2, 4))}, "keepout: its size"),
    ],
)
def test_a_malformed_plan(changes, words):
    with pytest.raises(InputError, match=re.escape(words)) as caught:
        judge(room(**changes))
    assert "\n" not in str(caught.value)


def test_an_embedded_image_is_bounded(monkeypatch):
    monkeypatch.setattr(sources, "MOST_IMAGE_BYTES", 100)
    with pytest.raises(InputError, match="larger than"):
        decoded(source(data=bytes(101)))


@pytest.fixture
def run(tmp_path, capsys):
    def run(document):
        text = json.dumps(document, indent=1)
        (tmp_path / "plan.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return verify([str(tmp_path)], "pcrl verify"), capsys.readouterr().out

    return run


def test_the_command(run, tmp_path):
    status, output = run(room())
    assert (status, "holds: 2 robots, 2 steps" in output) == (0, True)
    status, output = run(room(lower_bound=9))
    assert (status, "does not hold:\n  the lower bound" in output) == (1, True)
    for text in ("", "[]", "[" * 10**5):
        (tmp_path / "plan.json").write_text(text)
        with pytest.raises(InputError, match=r"plan\.json: not"):
            verify([str(tmp_path / "plan.json")], "pcrl verify")
    with pytest.raises(InputError, match="No such file"):
        verify([str(tmp_path / "absent")], "pcrl verify")


@pytest.mark.parametrize(
    ("present", "status", "changed"),
    [(ROOM, 0, False), ("...@@\n...@.", 0, True), (".@.@.\n...@.", 1, True), ("junk", 1, True)],
)
def test_a_map_that_has_changed(present, status, changed, run, tmp_path):
    (tmp_path / "room.txt").write_text(present, newline="\r\n")
    found, output = run(room(map=source(ROOM, path="room.txt")))
    assert (found, "has changed" in output) == (status, changed)


def test_an_image_that_has_changed(run, tmp_path):
    pixels = white(5, 10)
    document = metric_plan(pixels, walk(0, 0, "r"))
    document["map"]["path"] = "floor.yaml"
    assert run(document)[0] == 0
    (tmp_path / "floor.yaml").write_text(document["map"]["text"])
    os.mkfifo(tmp_path / "floor.png")
    assert "has changed" not in run(document)[1]
    (tmp_path / "floor.png").unlink()
    pixels[2, 5] = 0
    (tmp_path / "floor.png").write_bytes(image_file(pixels))
    status, output = run(document)
    assert (status, "meets a wall" in output) == (1, True)
