import base64
import csv
import re
import shutil
import signal
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import user_envs
from helpers import configured, evaluate, eventually, pcrl, succeed

from learner.progress import Counters
from learner.snapshots import Snapshots
from pcrl.curves import Series, aligned, interval, with_interval

COMPARE = (
    "compare",
    "pettingzoo",
    "--env.factory",
    "user_envs:Reporting",
    "--algo",
    "qmix",
    "pcrl",
)
TERMS = ("--seeds", 2, "--max-steps", 1500, "--points", 3, "--episodes", 5, "--out", "cmp")


def rows_of(file):
    with file.open(newline="") as lines:
        return list(csv.DictReader(lines))


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data + "|"


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    shutil.copy(user_envs.__file__, folder)
    assert "mean over agents" in succeed(*COMPARE, *TERMS, cwd=folder)
    return folder


def test_the_bootstrap_interval():
    # Of the 27 resamples of three seeds, one is all the lowest: more than 2.5%.
    assert with_interval([1, 2, 6]) == "3 (1 to 6)"
    assert with_interval([5]) == with_interval([5, 5]) == "5"
    values = np.random.default_rng(0).normal(size=400)
    low, high = interval(values)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.05)


def test_seeds_are_aligned_where_all_have_a_value():
    seeds = [
        Series(np.array([0, 10]), np.array([0, 10])),
        Series(np.array([2, 6]), np.array([1, 3])),
    ]
    for held, last in ((False, [6, 3]), (True, [10, 3])):
        x, y = aligned(seeds, held)
        assert (x[0], y[:, 0].tolist(), y[:, -1].tolist()) == (2, [2, 1], last)


def test_every_run_has_the_same_steps_points_and_episodes(compared):
    rows = rows_of(compared / "cmp/seeds.csv")
    expected = [
        (a, s, n) for a in ("qmix", "pcrl") for s in "01" for n in ("0", "500", "1000", "1500")
    ]
    assert [(row["algo"], row["seed"], row["env_steps"]) for row in rows] == expected
    assert len({(row["env_steps"], row["updates"]) for row in rows}) == 4
    assert {(row["episodes"], row["return_mean"], row["info_level"]) for row in rows} == {
        ("5", "8.0", "8.0")
    }
    assert {row["policy"] for row in rows} == {"qmix (per agent)", "pcrl (central)"}
    first = rows_of(compared / "cmp/summary.csv")[0]
    assert list(first.values()) == ["return_mean", "qmix", "0", "2", "8.0", "8.0", "8.0"]
    assert (compared / "cmp/curves.pdf").read_bytes().startswith(b"%PDF")


def test_finished_runs_are_kept_and_other_terms_are_refused(compared):
    def stamps():
        return [file.stat().st_mtime_ns for file in sorted(compared.glob("cmp/*/*/*.*"))]

    before = stamps()
    assert "0 of 4 runs to do" in pcrl(*COMPARE, *TERMS, cwd=compared).stderr
    other = pcrl(*COMPARE, *TERMS, "--learning.gamma", 0.5, cwd=compared)
    assert (other.returncode, "another learning.gamma" in other.stderr) == (2, True)
    other = pcrl(*COMPARE, "--max-steps", 1500, "--points", 4, "--out", "cmp", cwd=compared)
    assert (other.returncode, "other --points" in other.stderr) == (2, True)
    other = pcrl(
        *COMPARE[:5], "vdn", "--max-steps", 1200, "--points", 3, "--out", "cmp", cwd=compared
    )
    assert (other.returncode, "another max_steps" in other.stderr) == (2, True)
    succeed(
        *COMPARE[:6], "--seeds", 1, "--max-steps", 1500, "--points", 3, "--out", "cmp", cwd=compared
    )
    assert len(rows_of(compared / "cmp/seeds.csv")) == 16
    assert stamps() == before


def test_a_run_that_stopped_at_a_snapshot_takes_it_once(tmp_path):
    def resumed():
        return Snapshots(tmp_path, configured(max_steps=300), 3, Counters(env_steps=100))

    assert resumed().due_at == [100, 200, 300]
    resumed().save({"weight": np.zeros(1)})
    assert resumed().due_at == [200, 300]


def test_an_interrupted_comparison_resumes_and_agrees_with_eval(spawn, tmp_path):
    words = (
        "compare",
        "spread",
        "--algo",
        "vdn",
        "--seeds",
        1,
        "--max-steps",
        200_000,
        "--out",
        "cmp",
    )
    process, run = spawn("pcrl", *words), tmp_path / "cmp/vdn/seed-0"
    eventually((run / "snapshots/20000.safetensors").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    succeed("report", run, "--out", tmp_path / "page.html")
    assert "vdn (per agent), unfinished" in Page(tmp_path / "page.html").text
    kept = (run / "snapshots/20000.safetensors").read_bytes()
    succeed(*words, cwd=tmp_path)
    assert (run / "snapshots/20000.safetensors").read_bytes() == kept
    rows = rows_of(tmp_path / "cmp/seeds.csv")
    assert [int(row["env_steps"]) for row in rows] == list(range(0, 200_001, 20_000))
    final = evaluate(run)["return_mean"]
    assert float(rows[-1]["return_mean"]) == pytest.approx(final)
    assert final > float(rows[0]["return_mean"]) + 5


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--algo qmix --out x", "--max-steps"),
        ("--algo qmix --max-steps 9", "--out"),
        ("--algo qmix ppo --max-steps 9 --out x", "'ppo'"),
        ("--algo qmix --max-seconds 9 --out x", "--max-seconds"),
    ],
)
def test_compare_refuses_unequal_terms(flags, words, tmp_path):
    result = pcrl("compare", "spread", *flags.split(), cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n"), words in result.stderr) == (2, 1, True)


def test_a_report_stands_alone_and_keeps_names_as_text(compared, tmp_path):
    hostile = tmp_path / "<script>alert('$x^')<"
    shutil.copytree(compared / "cmp/qmix/seed-0", hostile)
    with (hostile / "metrics.jsonl").open("a") as lines:
        lines.write('{"seconds": 1')  # as a live run's may be
    old = Path(__file__).parent / "stored" / "format-1-spread"
    succeed("report", compared / "cmp", hostile, old, "--out", "out/page.html", cwd=tmp_path)
    page = Page(tmp_path / "out/page.html")
    assert "script" not in page.tags
    assert str(hostile) in page.text
    assert "qmix (per agent)|3|100|8|4|" in page.text
    assert "random|100|8|4|" in page.text
    assert "algo|pcrl|qmix|" in page.text
    kinds = [re.match(r"data:image/(svg\+xml|gif);base64,", link)[1] for link in page.links]
    assert kinds == ["svg+xml"] * 6 + ["gif"]  # steps, seconds and two infos; then spread's
    assert b"seconds" in base64.b64decode(page.links[1].partition(",")[2])


def test_a_report_needs_runs(tmp_path):
    result = pcrl("report", tmp_path, "--out", tmp_path / "page.html")
    assert (result.returncode, "no run folder" in result.stderr) == (2, True)
