"""What pcrl plan and replan make of flags, map files and folders."""

from pathlib import Path

import numpy as np
import pytest
from drawn_floors import CORRIDOR, KEYS, grid, planned, ros, two_rooms
from PIL import Image

from common.errors import InputError
from pcrl.planning.command import replan
from pcrl.planning.occupancy import raster_of
from pcrl.planning.sources import read_map

pytestmark = pytest.mark.usefixtures("in_own_folder")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "give --robots N"),
        ("--robots 0", "robots"),
        ("--robots 19", "no room for 19 robots"),
        ("--robots 19 --dock 0,1", "no room for 19 robots"),
        ("--robots 2 --start 0,1", "one --start for each robot"),
        ("--dock 0,1", "--dock needs --robots"),
        ("--start 1", "should be X,Y"),
        ("--start nan,1", "finite"),
        ("--start 0.5,1", "whole column and row"),
        ("--start 0,1 --start 0,0", "robot 1's start 0,0 is in a wall"),
        ("--start 1,9", "outside the map of 10 by 3"),
        ("--start 0,1 --start 5,1 --start 0,1", "robots 0 and 2 would touch"),
        ("--robots 1 --radius 0.2", "no scale"),
        ("--robots 1 --resolution 1", "plain picture"),
        ("--robots 1 --seconds 1", "not both"),
        ("--robots 1 --keepout none.yaml", "none.yaml: No such file"),
    ],
)
def test_bad_flags_name_their_cause(flags, cause):
    with pytest.raises(InputError, match=cause):
        planned(grid(CORRIDOR), flags)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--start 9,1", "outside the map"),
        ("--start 0.2,1", "within 0.22 m of a wall"),
        ("--start 1,1 --start 1.4,1", "robots 0 and 1 would touch"),
        ("--robots 1 --radius 1.5", "no cell has room"),
        ("--robots 1 --tool-width 0.01", "16 times as wide"),
        ("--robots 1 --tool-width 0.001 --radius 0.001", "over the limit"),
    ],
)
def test_bad_sizes_and_starts_in_metres_name_their_cause(flags, cause):
    with pytest.raises(InputError, match=cause):
        planned(ros(two_rooms()), flags)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "give --at STEP"),
        ("--at 99", "give --at STEP, from 0 to"),
        ("--at 0@1", "give --at STEP"),
        ("--at 1 --at 2", "given twice"),
        ("--at 1 --at x@2", "bad value"),
        ("--at 1 --at 4@2", "no such robot"),
        ("--at 0 --drop 2", "no such robot"),
        ("--at 0 --drop 0 --drop 1", "leaves no robot"),
        ("--at 0 --block 0,0", "in a wall"),
        ("--at 0 --block 9,1", "no room for robot 1"),
    ],
)
def test_a_bad_replan_names_its_cause(flags, cause):
    planned(grid(CORRIDOR), "--start 0,1 --start 9,1")
    with pytest.raises(InputError, match=cause):
        planned("out", flags, "new", replan)


def test_a_plan_replaces_an_earlier_plans_files_and_no_others():
    source = grid(CORRIDOR)
    planned(source, "--robots 3")
    Path("out/notes.txt").write_text("mine")
    planned(source, "--robots 1")
    assert not Path("out/robot-2.csv").exists() and Path("out/notes.txt").exists()
    Path("out/robot-1.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"robot-1\.yaml is there already"):
        planned(source, "--robots 2")
    with pytest.raises(InputError, match="its own input"):
        planned("out", "--at 1", "out", replan)
    assert Path("out/robot-1.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("resolution: 0.05\n", "", "resolution is missing"),
        ("0.05", "-1", "resolution should be greater"),
        ("[0, 0, 0]", "[0, 0]", "origin should be x, y and yaw"),
        ("negate: 0", "negate: 0\nmode: binary", "mode should be 'trinary'"),
        ("map.pgm", "gone.pgm", "gone.pgm: no such image"),
        ("map.pgm", "map.yaml", "image is damaged"),
        ("[0, 0, 0]", "[0, 0", "not YAML"),
        ("negate: 0", "negate: 0\nmode: raw\n", None),
    ],
)
def test_a_bad_map_names_its_cause(old, new, cause):
    source = Path(ros(np.full((9, 9), 254, np.uint8)))
    source.write_text(source.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause or "no pixel is free"):
        planned(source.name, "--robots 1")


def test_a_map_as_people_save_it_gives_the_same_plan():
    source = Path(ros(two_rooms()))
    clean = planned(source.name, "--robots 2")
    text = source.read_text().replace("0.05", "5e-2").replace("negate: 0", "Negate: false")
    source.write_text(f"\ufeff# saved\n\n{text}mode:\tTrinary\t# usual\n\n", newline="\r\n")
    assert planned(source.name, "--robots 2")["paths"] == clean["paths"]


@pytest.mark.parametrize(
    ("keys", "free", "occupied"),
    [
        (KEYS, "0000111", "1000000"),
        (KEYS + "mode: scale", "0000111", "1000000"),
        (KEYS + "mode: raw", "1000000", "0100000"),
        (KEYS.replace("negate: 0", "negate: 1"), "1000000", "0011111"),
    ],
)
def test_greys_read_as_in_map_server(keys, free, occupied):
    greys = np.array([[0, 100, 191, 205, 192, 254, 255]], np.uint8)
    raster = raster_of(read_map(ros(greys, keys=keys), None))
    assert ["".join(map(str, 1 * flags[0])) for flags in (raster.free, raster.occupied)] == [
        free, occupied,
    ]  # fmt: skip


@pytest.mark.parametrize(
    "pixels",
    [
        np.array([[65535, 255, 205 * 257]], np.uint16),
        np.array([[[255, 255, 255, 255], [0, 0, 255, 255], [255, 255, 255, 254]]], np.uint8),
    ],
)
def test_deep_and_transparent_pictures(pixels):
    Image.fromarray(pixels).save("a.png")
    raster = raster_of(read_map("a.png", None))
    assert (raster.free.tolist(), raster.occupied.tolist()) == ([[1, 0, 0]], [[0, 1, 0]])
