"""The route search and its timetable, on graphs alone."""

import itertools

import numba
import numpy as np
import pytest
from helpers import configured, coverage_task
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree

from actors.conventions.routes import planner, search, timetable
from actors.conventions.routes.bookings import Bookings
from actors.conventions.routes.distances import distance, ruler_of
from actors.conventions.routes.pieces import cut
from actors.conventions.routes.planner import plan_paths, quarter_turns
from actors.conventions.routes.rollout import rollout
from actors.conventions.routes.safe_paths import safe_path
from actors.conventions.routes.search import Schedule, Search
from actors.conventions.routes.separation import Gridlock, fenced_in
from actors.envs.graph import FAR, NONE, graph_of, job_of
from actors.envs.nearness import nearness_of
from actors.episodes import evaluation_seeds, record
from actors.evaluation import Evaluation
from actors.tasks import build_task


def job_on(floor, starts, closed=False):
    """`floor` is an array, or rows of . and @. `starts` are (x, y)."""
    if isinstance(floor[0], str):
        floor = np.array([[cell == "." for cell in row] for row in floor])
    graph = graph_of(floor)
    cells = graph.cells_at(np.array(starts))
    return job_of(graph, np.ones(floor.sum(), bool), cells, cells if closed else 0 * cells + NONE)


def random_job(seed, side=12, robots=4):
    rng = np.random.default_rng(seed)
    floor = rng.random(rng.integers(3, side, 2)) > 0.25
    floor[0] = True
    places = np.argwhere(floor)[:, ::-1]
    if seed % 2:  # packed together
        places = places[abs(places - rng.choice(places)).sum(1).argsort(kind="stable")]
    else:
        places = rng.permutation(places)
    return job_on(floor, places[: rng.integers(1, robots + 1)], closed=seed % 4 > 1)


def apart(job, width=1):
    pairs = KDTree(job.graph.places).query_pairs(width - 1e-6, output_type="ndarray")
    return nearness_of(len(job.wanted), pairs)


def check(job, paths, width=1):
    assert (paths[:, 0] == job.starts).all()
    assert ((job.homes == NONE) | (paths[:, -1] == job.homes)).all()
    assert np.isin(np.flatnonzero(job.wanted), paths).all()
    places = job.graph.places[paths]
    assert abs(np.diff(places, axis=1)).sum(-1).max(initial=0) <= 1
    for one, other in itertools.permutations(places, 2):
        assert np.linalg.norm(one - other, axis=1).min() >= width
        assert np.linalg.norm(one[1:] - other[:-1], axis=1).min(initial=width) >= width


def test_a_graph_has_only_the_open_ways():
    floor, right = np.array([[True, True], [False, True]]), np.zeros((2, 2), bool)
    graph = graph_of(floor, right=right)
    assert graph.places.tolist() == [[0, 0], [1, 0], [1, 1]]
    assert graph.neighbours.tolist() == [[-1, -1, -1, -1], [-1, -1, 2, -1], [1, -1, -1, -1]]
    assert graph.regions().tolist() == [0, 1, 1]
    assert graph.cells_at(np.array([[1, 1], [0, 1], [5, 5], [-1, -1]])).tolist() == [2, -1, -1, -1]


@numba.njit
def _all_distances(ruler, found):
    for cell in range(len(found)):
        for other in range(len(found)):
            found[cell, other] = distance(ruler, cell, other)


@pytest.mark.parametrize("seed", range(6))
def test_distances_are_those_of_a_plain_search(seed):
    job = random_job(seed, side=22)
    cell, way = np.nonzero(job.graph.neighbours != NONE)
    edges = coo_array((np.ones(len(cell)), (cell, job.graph.neighbours[cell, way])))
    edges.resize(len(job.wanted), len(job.wanted))
    expected = shortest_path(edges.tocsr()).clip(max=FAR)
    found, ruler = np.zeros(expected.shape, np.int64), ruler_of(job)
    ruler = ruler._replace(remembered=ruler.remembered[:64])  # so that entries collide
    _all_distances(ruler, found)
    assert (found == expected).all()


@pytest.mark.parametrize(
    ("floor", "starts", "closed", "bound", "makespan"),
    [
        (["......"], [(0, 0)], False, 5, 5),
        (["......"], [(0, 0)], True, 10, 10),
        (["......"], [(2, 0)], False, 5, 7),  # the short end first
        (["....", "...."], [(0, 0)], True, 8, 8),
        (["....", "...."], [(0, 0), (3, 1)], False, 3, 3),
        (["..@...."], [(0, 0), (3, 0)], False, 3, 3),  # each in its own room
        (["..@...."], [(0, 0)], False, 1, 1),  # the far room is left out
        ([".."], [(0, 0), (1, 0)], True, 0, 0),
    ],
)
def test_small_floors_get_their_optimum(floor, starts, closed, bound, makespan):
    job = job_on(floor, starts, closed)
    paths = plan_paths(job, apart(job), seed=0, rounds=8).paths
    check(job, paths)
    assert (job.lower_bound(), paths.shape[1] - 1) == (bound, makespan)


def test_of_the_shortest_routes_it_takes_one_with_the_fewest_turns():
    job = job_on(np.ones((4, 9), bool), [(0, 0)])
    (path,) = plan_paths(job, None, seed=0, rounds=40).paths
    assert (len(path) - 1, quarter_turns(job.graph.places[path])) == (35, 6)


def test_turning_back_counts_twice_and_standing_not_at_all():
    assert quarter_turns(np.array([[0, 0], [1, 0], [1, 0], [2, 0], [1, 0], [1, 1]])) == 3


def test_the_search_evens_out_what_the_rollout_left():
    floor = np.random.default_rng(0).random((24, 24)) > 0.1
    floor[0, :4] = True
    job = job_on(floor, [(x, 0) for x in range(4)])
    rolled, searched = (plan_paths(job, None, 0, rounds).paths.shape[1] for rounds in (0, 40))
    assert searched < min(1.1 * job.lower_bound(), 0.9 * rolled)


def test_pieces_of_long_routes_keep_every_cell_and_the_true_lengths():
    floor = np.random.default_rng(0).random((100, 100)) > 0.1
    floor[0] = True
    job = job_on(floor, [(0, 0), (50, 0), (99, 0)], closed=True)
    ruler, rng = ruler_of(job), np.random.default_rng(0)
    pieces = cut(job, ruler, rollout(job, ruler), rng)
    before = pieces.routes()
    assert len(pieces.first) > 6 and search.groups_for(job) == 2
    Search(job, [ruler], rng)._round(pieces, progress=0, sweeps=30)
    after = pieces.routes()
    assert (after.cells != before.cells).any()
    assert (np.sort(after.cells) == np.flatnonzero(job.wanted)).all()
    lengths = [len(path) - 1 for path in timetable.free_paths(job, ruler, after)]
    assert pieces.lengths().tolist() == lengths


def test_a_seed_and_rounds_give_one_plan_on_any_cores(monkeypatch):
    job, plans = job_on(np.ones((130, 130), bool), [(x, x) for x in range(0, 130, 10)]), []
    for cores, seed in ((1, 5), (2, 5), (7, 5), (2, 6)):
        monkeypatch.setattr(planner, "usable_cores", lambda cores=cores: cores)
        plans.append(plan_paths(job, apart(job), seed, rounds=4).paths.tobytes())
    assert plans[0] == plans[1] == plans[2] != plans[3]


def ticking(monkeypatch, seconds):
    """A clock that each round moves on by the next of these seconds."""
    now = [0.0]
    monkeypatch.setattr(search, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def run(schedule):
        seen = []
        for progress, taken in zip(schedule, seconds, strict=False):
            seen.append(progress)
            now[0] += taken
        return seen

    return run


@pytest.mark.parametrize(("seconds", "rounds"), [(0, 1), (3, 3), (9, 9), (100, 100)])
def test_a_timed_schedule_is_that_of_its_rounds(monkeypatch, seconds, rounds):
    run, timed = ticking(monkeypatch, itertools.repeat(1)), Schedule(None, seconds)
    progress = run(timed)
    assert timed.rounds == rounds and progress == run(Schedule(rounds))
    assert progress[-1] == (rounds > 1) and not timed.is_late


def test_a_search_that_slows_down_is_cut_short(monkeypatch):
    run = ticking(monkeypatch, itertools.chain([1] * 200, itertools.repeat(10)))
    schedule = Schedule(None, 1000)
    progress = run(schedule)
    assert schedule.is_late and len(progress) < 340 and progress[-1] > 0.95


def test_a_path_waits_until_a_step_after_the_other_has_left():
    job = job_on(["@.@", "...", "@.@"], [(0, 1), (1, 0)])  # cells 0; 1, 2, 3; 4
    bookings, ruler = Bookings(apart(job)), ruler_of(job)
    crossing, goals = np.array([0, 2, 4], np.int32), np.array([3], np.int32)
    bookings.book(1, crossing, stays=True)
    assert safe_path(ruler, bookings, 1, goals, NONE, True, True).tolist() == [1, 1, 1, 2, 3]
    assert not len(safe_path(ruler, bookings, 1, goals + 1, NONE, True, True))
    assert bookings.in_the_way(np.array([1, 2, 3], np.int32), False, 2).tolist() == [1]
    bookings.cancel(1, crossing)
    assert safe_path(ruler, bookings, 1, goals, NONE, True, True).tolist() == [1, 2, 3]


@pytest.mark.parametrize("seed", range(60))
def test_robots_never_meet_on_crowded_floors(seed):
    job = random_job(seed, robots=9)
    check(job, plan_paths(job, apart(job), seed, rounds=2).paths)


@pytest.mark.parametrize("closed", [False, True])
def test_wide_robots_keep_their_distance_through_a_door(closed):
    floor = np.ones((9, 15), bool)
    floor[:, 7] = np.arange(9) == 4
    job = job_on(floor, [(0, 0), (3, 0), (0, 3)], closed)
    check(job, plan_paths(job, apart(job, 2.5), 0, rounds=8).paths, 2.5)


def test_fences_give_each_robot_the_cells_nearest_to_it():
    job = job_on(["......."], [(0, 0), (3, 0), (6, 0)])
    regions = fenced_in(job, np.array([False, True, False])).graph.regions()
    assert regions.tolist() == [0, 0, 1, 1, 1, 2, 2]


@pytest.mark.parametrize("failures", [1, 5, 6, 7])
def test_each_way_out_of_a_gridlock_gives_a_plan(monkeypatch, failures):
    """1 fences one robot in, and 5 all. 6 covers first and then goes home, after a fence for 7."""
    calls, fill = itertools.count(), timetable.Timetable.fill
    monkeypatch.setattr(
        timetable.Timetable, "fill", lambda self: [0] if next(calls) < failures else fill(self)
    )
    job = job_on(np.ones((6, 6), bool), [(0, 0), (1, 0), (5, 5)], closed=True)
    check(job, plan_paths(job, apart(job), 0, rounds=8).paths)


def test_with_no_way_home_robots_retrace_their_steps(monkeypatch):
    fill = timetable.Timetable.fill
    monkeypatch.setattr(
        timetable.Timetable, "fill", lambda self: [0] if self._job.homes[0] != NONE else fill(self)
    )
    job = job_on(np.ones((4, 4), bool), [(0, 0), (3, 3)], closed=True)
    paths = plan_paths(job, apart(job), 0, rounds=8).paths
    check(job, paths)
    assert (paths == paths[:, ::-1]).all()


def test_a_cell_that_wide_robots_cannot_clear_is_a_gridlock():
    job = job_on(["..."], [(0, 0), (2, 0)])
    with pytest.raises(Gridlock):
        plan_paths(job, apart(job, 2), 0, rounds=1)


@pytest.mark.parametrize(("preset", "steps"), [("table-1", 4), ("open-10", 50)])
def test_the_convention_plays_the_optimum(preset, steps):
    task = build_task(configured(preset))
    scores = Evaluation(task, task.baseline("routes", 0), evaluation_seeds(2, 0)).finish()
    assert (scores["steps_mean"], scores["completed"]) == (steps, 1)


def test_the_convention_is_deterministic_and_finishes_after_slips():
    floor = ("........", ".@@@@@..", "........", "..@@@@@.", "........")
    task = coverage_task(*floor, env__robots=3, env__slip=0.3)
    player = task.baseline("routes", 0)
    assert Evaluation(task, player, evaluation_seeds(5, 0)).finish()["completed"] == 1
    one, other = (record(task.environment(1), player(1), 3, "positions") for _ in range(2))
    assert np.array_equal(one, other)
