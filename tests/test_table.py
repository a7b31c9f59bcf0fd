import numpy as np
import pytest
from helpers import numbered_chunks, numbered_plan
from hypothesis import given
from hypothesis import strategies as st

from common.errors import InputError
from common.wire import WireError
from replay.limiter import RateLimiter
from replay.plan import KEYS, PROBABILITIES, STARTS
from replay.sum_tree import SumTree
from replay.table import Table


def filled(chunks=1, budget=1 << 20, **changes):
    table = Table(numbered_plan(**changes), budget)
    table.insert(numbered_chunks(table.plan, chunks=chunks), {})
    return table


def shares(table):
    return np.bincount(table.sample(40_000)["number"][:, 0]) / 40_000


@given(st.lists(st.sampled_from([0, 0, 1e-9, 1, 3]), min_size=1, max_size=20).filter(any))
def test_the_tree_gives_each_index_its_share_and_never_a_zero(weights):
    tree = SumTree(len(weights))
    tree.set(np.arange(len(weights)), np.array(weights, float))
    found = tree.find(np.linspace(0, 1, 10_001))
    assert (tree.weights[found] > 0).all()
    counts = np.bincount(found, minlength=len(weights)) / len(found)
    assert counts == pytest.approx(np.divide(weights, sum(weights)), abs=1e-3)


def test_samples_follow_priority_to_the_exponent():
    table = filled(priority_exponent=0.5)
    table.set_priorities(np.arange(4), np.array([1, 4, 9, 16], np.float32))
    assert shares(table) == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)
    batch = table.sample(20)
    assert batch[PROBABILITIES] == pytest.approx((batch[KEYS] + 1) / 10, abs=1e-3)


def test_no_window_begins_where_none_may():
    table = Table(numbered_plan(), 1 << 20)
    table.insert(numbered_chunks(table.plan) | {STARTS: np.array([[True, False, False, True]])}, {})
    table.set_priorities(np.arange(4), np.ones(4, np.float32))
    assert shares(table) == pytest.approx([0.5, 0, 0, 0.5], abs=0.01)
    assert table.totals()["steps"] == 2


@given(
    st.integers(1, 5),
    st.integers(1, 4),
    st.integers(1, 30),
    st.lists(st.integers(1, 9), min_size=1),
)
def test_windows_are_consecutive_rows_of_the_newest_chunks(chunk_steps, window, capacity, inserts):
    table = Table(numbered_plan(chunk_steps=chunk_steps, window=window, capacity=capacity), 1 << 20)
    steps = 0
    for chunks in inserts:
        table.insert(numbered_chunks(table.plan, steps, chunks), {})
        steps += chunks * chunk_steps
    numbers = table.sample(2000)["number"]
    assert (numbers == numbers[:, :1] + np.arange(window)).all()
    kept = -(-capacity // chunk_steps) * chunk_steps
    assert set(numbers[:, 0]) == set(range(max(0, steps - kept), steps))


def test_priorities_for_overwritten_rows_or_not_finite_are_ignored():
    table = filled(capacity=4)
    stale = table.sample(50)[KEYS]
    table.insert(numbered_chunks(table.plan), {})
    table.set_priorities(stale, np.arange(50, dtype=np.float32))
    table.set_priorities(np.array([4, 5, 8, -1]), np.array([np.nan, np.inf, 9, 9], np.float32))
    assert shares(table) == pytest.approx([0.25] * 4, abs=0.01)


def test_the_byte_budget_holds():
    # A chunk takes 5 rows of 8 bytes and 4 priorities of 16.
    table = filled(chunks=50, budget=1000, capacity=10**9)
    assert (table.stored_steps, table.stored_bytes) == (36, 9 * 104)
    with pytest.raises(InputError, match="cannot hold one chunk of 104"):
        filled(budget=103)


def test_an_insert_with_other_columns_is_refused_whole():
    table = filled()
    chunks = numbered_chunks(table.plan)
    with pytest.raises(WireError, match="column number"):
        table.insert(chunks | {"number": chunks["number"].astype(np.int32)}, {"episodes": 1})
    assert table.totals() == {"steps": 4}


@given(
    st.floats(0.01, 50),
    st.integers(0, 99),
    st.floats(0, 99),
    st.integers(1, 99),
    st.integers(1, 99),
)
def test_the_limiter_never_deadlocks_and_holds_the_ratio(ratio, warm_up, slack, insert, request):
    limiter = RateLimiter(ratio, warm_up, slack)
    for _ in range(300):
        assert limiter.may_insert or limiter.may_sample
        if limiter.may_insert:
            limiter.inserted += insert
        else:
            limiter.sampled += request
        if limiter.sampled:
            owed = ratio * (limiter.inserted - warm_up) - limiter.sampled
            assert -request - 1e-6 <= owed <= slack + ratio * insert + 1e-6


@given(st.integers(1, 40), st.data())
def test_setting_a_run_of_leaves_equals_setting_each(size, data):
    first = data.draw(st.integers(0, size - 1))
    is_set = np.array(data.draw(st.lists(st.booleans(), max_size=size - first)), bool)
    each, at_once = SumTree(size), SumTree(size)
    for tree in (each, at_once):
        tree.set(np.arange(size), np.arange(size) + 0.1)
    each.set(first + np.arange(len(is_set)), 2.5 * is_set)
    at_once.set_run(first, is_set, 2.5)
    np.testing.assert_equal(at_once._nodes, each._nodes)
