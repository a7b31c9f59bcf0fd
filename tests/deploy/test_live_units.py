"""The units' own command lines and environment train, while Prometheus scrapes them.

The tests follow one run, in their order.
"""

import signal
from types import SimpleNamespace

import pytest
from helpers import journal
from monitoring import PANEL_QUERIES, RULE_QUERIES, RUNS_QUERY, Prometheus, selectors
from units import Machine, settings

LEARNER = settings("pcrl-learner")


def hears_watchdog(hosts, processes):
    before = [process.notified.count("WATCHDOG=1") for process in processes]
    return hosts.wait_for(
        lambda: all(
            process.notified.count("WATCHDOG=1") > count + 1
            for process, count in zip(processes, before, strict=True)
        )
    )


@pytest.fixture(scope="module")
def live(hosts, numba_cache):
    """A run that has been validated and saved. It waits there, because its actor is paused."""
    with Machine(hosts, numba_cache) as machine:
        machine.configure(steps=400_000)
        prometheus = Prometheus(hosts, machine)
        # Callers first: no role may wait for a peer before it is ready.
        actor = machine.start("pcrl-actor@9570")
        hosts.wait_for(lambda: "READY=1" in actor.notified)
        learner = machine.start("pcrl-learner")
        hosts.wait_for(lambda: "READY=1" in learner.notified)
        replay = machine.start("pcrl-replay")
        hosts.wait_for(lambda: "READY=1" in replay.notified)
        hosts.wait_for(lambda: prometheus.values("pcrl_learner_eval_return"))
        actor.send_signal(signal.SIGSTOP)
        yield SimpleNamespace(
            machine=machine, prometheus=prometheus, actor=actor, learner=learner, replay=replay
        )


def test_watchdogs_are_fed_while_a_peer_hangs(hosts, live):
    assert hears_watchdog(hosts, [live.learner, live.replay])


def test_every_query_names_metrics_that_exist(hosts, live):
    named = {RUNS_QUERY}.union(*map(selectors, RULE_QUERIES + PANEL_QUERIES))
    assert {"pcrl_replay_held_acks", "run:pcrl_live", "process_cpu_seconds_total"} <= named
    hosts.wait_for(lambda: live.prometheus.values("start:pcrl_eval_return:mean10m"))
    assert [name for name in named if not live.prometheus.has_had(name)] == []
    assert [query for query in PANEL_QUERIES if not live.prometheus.has_had(query)] == []
    [group] = live.prometheus.ask("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}


def test_a_stopped_learner_alerts_and_then_resumes_to_a_silent_end(hosts, live):
    prometheus, run = live.prometheus, live.machine.host.path("/var/lib/pcrl/first")
    live.learner.terminate()
    assert str(hosts.exit_status(live.learner)) in LEARNER["SuccessExitStatus"]
    hosts.wait_for(lambda: prometheus.values('ALERTS{alertname="PcrlLearnerDown"}'))

    live.actor.send_signal(signal.SIGCONT)
    before = journal(run)
    live.machine.configure(steps=before[-1]["env_steps"] + 20_000)
    learner = live.machine.start("pcrl-learner")
    assert hosts.exit_status(learner) == 0, learner.output
    assert journal(run)[: len(before)] == before
    assert journal(run)[-1]["updates"] > before[-1]["updates"]
    hosts.wait_for(lambda: prometheus.values("pcrl_replay_run_finished") == [1])
    hosts.wait_for(lambda: not prometheus.values("ALERTS or run:pcrl_live"))
    assert hears_watchdog(hosts, [live.actor, live.replay])


def test_a_spent_budget_is_a_success_for_systemd(live):
    """As after a reboot. systemd counts an exit before READY=1 as a failure, even with status 0."""
    status, notified = live.machine.run("pcrl-learner")
    assert status == 0 and "0" in LEARNER["RestartPreventExitStatus"]
    assert "READY=1" in notified


def test_bad_input_is_named_in_the_status_and_not_retried(live):
    live.machine.configure(steps=0)
    status, notified = live.machine.run("pcrl-learner")
    assert status == 2 and "2" in LEARNER["RestartPreventExitStatus"]
    assert "READY=1" not in notified
    assert any(line.startswith("STATUS=") and "max_steps" in line for line in notified)
