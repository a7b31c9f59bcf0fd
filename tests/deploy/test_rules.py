"""Each alert under `promtool test rules`: a healthy run, with one thing changed.

A series is a function of the minute. None means that its target is down, or does not export it.
"""

import math

import pytest
import yaml
from hosts import DEPLOY, output_of

RULES = DEPLOY / "prometheus/rules.yml"
ONSET, END = 40, 80


def then(after, before, at=ONSET):
    return lambda minute: after(minute) if minute >= at else before(minute)


def level(value):
    return lambda _: value


def rising(minute):
    return 600 * minute


def stops(series):
    return then(level(series(ONSET)), series)


def gone(series, prefix, at=ONSET):
    return {key: then(level(None), series[key], at) for key in series if key.startswith(prefix)}


# Keys are "TARGET METRIC". pcrl_ROLE_ is left out of our own metrics' names.
HEALTHY = {
    "learner process_start_time_seconds": level(0),
    "learner training": level(1),
    "learner updates_total": rising,
    "learner loss": lambda minute: 1 + minute % 3,
    "learner eval_return": lambda minute: min(-7, minute - 27),
    "learner replay_shards": level(2),
    "learner replay_shards_open": level(2),
    "learner checkpoint_timestamp_seconds": lambda minute: 60 * minute - 15,
    "learner refused_connections_total": level(0),
    "replay-0 run_open": level(1),
    "replay-0 run_finished": level(0),
    "replay-0 inserts_total": rising,
    "replay-0 held_acks": lambda minute: minute % 2,
    "replay-0 refused_messages_total": level(0),
    "replay-1 run_open": level(1),
    "replay-1 run_finished": level(0),
    "actor-0 weights_version": lambda minute: rising(minute) - 50,
}
STANDSTILL = {
    key: stops(HEALTHY[key])
    for key in ("learner updates_total", "replay-0 inserts_total", "actor-0 weights_version")
}
LEARNER_GONE = STANDSTILL | gone(HEALTHY, "learner")


def changed(key, after):
    return {key: then(after, HEALTHY[key])}


FAULTS = {
    "PcrlLearnerDown": LEARNER_GONE,
    "PcrlLearnerDown with the whole machine": gone(HEALTHY, ""),
    "PcrlLearnerDown after a reboot": LEARNER_GONE
    | changed("replay-0 run_open", level(0))
    | changed("replay-1 run_open", level(0)),
    "PcrlLearnerRestarting": changed("learner process_start_time_seconds", lambda now: now // 3),
    "PcrlLearnerStalled": STANDSTILL | changed("replay-0 held_acks", level(4)),
    "PcrlNoInserts": STANDSTILL | changed("replay-0 held_acks", level(0)),
    "PcrlShardMissing": gone(HEALTHY, "replay-1") | changed("learner replay_shards_open", level(1)),
    "PcrlStaleWeights": {"actor-0 weights_version": STANDSTILL["actor-0 weights_version"]},
    "PcrlBadLoss that is not a number": changed("learner loss", level(math.nan)),
    "PcrlBadLoss that is infinite": {"learner loss": level(math.inf)},
    "PcrlBadLoss that explodes": changed("learner loss", level(1000)),
    "PcrlFallingReturn below zero": changed("learner eval_return", level(-14)),
    "PcrlFallingReturn above zero": {"learner eval_return": then(level(60), level(100))},
    "PcrlRefusedMessages": changed("replay-0 refused_messages_total", rising),
    "PcrlRefusedConnections": changed("learner refused_connections_total", rising),
    "PcrlOldCheckpoint": changed("learner checkpoint_timestamp_seconds", level(60 * ONSET)),
    "PcrlOldCheckpoint when there is none": {"learner checkpoint_timestamp_seconds": level(None)},
}
FINISHED = changed("replay-0 run_open", level(0)) | changed("replay-0 run_finished", level(1))
HARMLESS = {
    "a healthy run": {},
    "a restart of three minutes": changed("replay-0 refused_messages_total", level(5))
    | {
        key: then(HEALTHY[key], series, at=ONSET + 3)
        for key, series in gone(HEALTHY, "learner").items()
    },
    "a return that wobbles near zero": {
        "learner eval_return": then(level(-0.5), lambda minute: min(0.01, 4 * minute - 40))
    },
    "a next run with a lower return and a larger loss": changed("learner loss", level(1000))
    | changed("learner eval_return", level(-100))
    | changed("learner process_start_time_seconds", level(60 * ONSET))
    | changed("learner updates_total", lambda minute: rising(minute - ONSET))
    | changed("actor-0 weights_version", lambda minute: rising(minute - ONSET)),
    "a long scoring of the last weights": STANDSTILL | changed("learner training", level(0)),
    "a finished run whose pods are then deleted": gone(
        HEALTHY | LEARNER_GONE | FINISHED, "", at=ONSET + 2
    ),
    "shards that have had no run yet": gone(HEALTHY, "learner", at=0)
    | {"replay-0 run_open": level(0), "replay-1 run_open": level(0)},
}


def input_series(run, series):
    for key, value_at in series.items():
        target, name = key.split()
        role = target.partition("-")[0]
        name = name if name.startswith("process_") else f"pcrl_{role}_{name}"
        values = ["stale" if value is None else value for value in map(value_at, range(END + 1))]
        yield {
            "series": f'{name}{{run="{run}", role="{role}", instance="{run}-{target}"}}',
            "values": " ".join(map(str, values)),
        }


def check_all_that_ever_fire(alerts, changes, folder):
    """Beside another run, which is healthy and must neither hide an alert nor get one."""
    fired = f'group by (alertname, run) (count_over_time(ALERTS{{alertstate="firing"}}[{END}m]))'
    expected = [{"labels": f'{{alertname="{name}", run="ours"}}', "value": 1} for name in alerts]
    case = {
        "interval": "1m",
        "input_series": [*input_series("ours", HEALTHY | changes), *input_series("other", HEALTHY)],
        "promql_expr_test": [{"expr": fired, "eval_time": f"{END}m", "exp_samples": expected}],
    }
    (folder / "case.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]}))
    assert "SUCCESS" in output_of("promtool", "test", "rules", folder / "case.yml")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_raises_its_alert_and_no_other(fault, tmp_path):
    check_all_that_ever_fire(fault.split()[:1], FAULTS[fault], tmp_path)


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if "whole machine" not in fault])
def test_no_fault_matters_once_the_run_has_finished(fault, tmp_path):
    """The second shard misses the end. The learner is still scoring, if it is there at all."""
    series = HEALTHY | FAULTS[fault]
    training = series["learner training"]
    scoring = {"learner training": then(lambda minute: training(minute) and 0, training)}
    from_the_onset = {key: then(series[key], HEALTHY[key]) for key in series}
    check_all_that_ever_fire([], from_the_onset | FINISHED | scoring, tmp_path)


@pytest.mark.parametrize("event", HARMLESS)
def test_no_alert_fires_for(event, tmp_path):
    check_all_that_ever_fire([], HARMLESS[event], tmp_path)


def test_every_alert_has_a_case_and_says_what_to_do():
    [group] = yaml.safe_load(RULES.read_text())["groups"]
    alerts = {rule["alert"]: rule["annotations"] for rule in group["rules"] if "alert" in rule}
    assert set(alerts) == {fault.split()[0] for fault in FAULTS}
    guide = (DEPLOY.parent / "docs/monitoring.md").read_text()
    for name, annotations in alerts.items():
        assert annotations["summary"] and annotations["action"] and f"`{name}`" in guide


def test_the_scrape_config_is_valid():
    assert "1 rule files" in output_of(
        "promtool", "check", "config", RULES.parent / "prometheus.yml"
    )
