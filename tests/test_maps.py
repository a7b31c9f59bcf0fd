import pytest
from helpers import coverage_task

from common.errors import InputError
from common.maps import load_map

MOVINGAI = "type octile\nheight 2\nwidth 4\nmap\n.GT@\nSW.O\n"


def test_a_task_file():
    floor = load_map(".-@\n2.R\n")
    assert floor.to_cover.tolist() == [[True, False, False], [False, True, False]]
    assert floor.walls.tolist() == [[False, False, True], [False, False, False]]
    assert floor.starts.tolist() == [[1, 0], [1, 0], [1, 2]]


@pytest.mark.parametrize(
    ("name", "cells", "robots"), [("table-1", 8, 2), ("open-10", 99, 2), ("fleet-18", 54, 18)]
)
def test_built_in_tasks(name, cells, robots):
    floor = load_map(name)
    assert (floor.to_cover.sum(), len(floor.starts)) == (cells, robots)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", "  \n\n"),
        str.upper,
        str.lower,
        str.rstrip,
    ],
)
def test_a_file_reads_alike_however_it_was_saved(save, tmp_path):
    for text, clean in [(MOVINGAI, "..@@\n.@.@\n"), (".-@\n2.R\n", ".-@\n2.R\n")]:
        (tmp_path / "floor").write_bytes(save(text).encode())
        assert load_map("floor", tmp_path).reference == clean


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("R..\n.x.\n", "row 2, column 2: 'x'"),
        ("R..\n..\n", "row 2, column 3"),
        ("R.0\n", "row 1, column 3"),
        ("R--\n", "no cell to cover"),
        (" \n", "empty"),
        ("." * 2049 + "\n", "limit of 2048"),
        ("9" * 200 + ".\n", "1800 robots"),
        (MOVINGAI.replace("height 2", "height 3"), "height 3"),
        (MOVINGAI.replace("width 4", "width 5"), "header says 5"),
        (MOVINGAI.replace("width 4\n", ""), "MovingAI header"),
        (MOVINGAI.replace("SW", "SR"), "row 2, column 2"),
    ],
)
def test_a_bad_map_is_located(text, words):
    with pytest.raises(InputError, match=words):
        load_map(text)


def test_a_cell_that_no_marked_robot_reaches_is_refused():
    with pytest.raises(InputError, match="row 1, column 4: no robot can reach"):
        coverage_task("R.@.")


def test_random_starts_keep_to_the_largest_region_and_count_the_rest():
    floor = coverage_task("..@....", env__robots=1).floor
    assert floor.unreachable_cells == 2
    assert floor.rows_and_columns(floor.starts)[:, 1].tolist() == [3, 4, 5, 6]


def test_a_team_is_needed_and_must_leave_work():
    with pytest.raises(InputError, match=r"give --env\.robots"):
        coverage_task("...")
    with pytest.raises(InputError, match="3 robots could stand on all 3 cells"):
        coverage_task("...", env__robots=3)
