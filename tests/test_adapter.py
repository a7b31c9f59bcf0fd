"""A user's environment behind the seam: spaces, agents, masks, rewards and faults."""

import gc

import numpy as np
import pytest
import torch
import user_envs
from gymnasium import spaces
from helpers import collected, started, step, user_task
from hypothesis import given
from hypothesis import strategies as st
from mpe2 import simple_speaker_listener_v4

from actors.adapter.layout import Layout
from actors.adapter.menus import Menu
from actors.adapter.probes import sharing
from actors.adapter.worlds import small_seeds
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from common.errors import InputError
from common.networks.base import consistent_argmax
from common.seeds import Purpose
from replay.plan import STARTS


def random_scores(task, episodes=3):
    return Evaluation(task, task.baseline("random", 0), evaluation_seeds(episodes, 0)).finish()


@pytest.mark.parametrize(("rule", "expected"), [("mean", 8), ("sum", 24)])
def test_t16_a_return_agrees_with_a_sum_by_hand_and_says_which(rule, expected):
    _, task = user_task("Scripted", env__team_reward=rule)
    scores = random_scores(task)
    assert (scores["return_mean"], scores["steps_mean"]) == (expected, 4)
    assert task.columns(scores)[f"return, {rule} over agents"].startswith(f"{expected}.000")
    assert task.facts == {"team_reward": rule}


def test_the_adapter_steps_the_real_mpe2_as_it_steps_alone():
    _, task = user_task("mpe2.simple_speaker_listener_v4:parallel_env")
    worlds, alone = started(task, seed=7), simple_speaker_listener_v4.parallel_env()
    alone.reset(seed=7)
    for time in range(25):
        outcome = step(worlds, time % 3, time % 5)
        seen, rewards, *_ = alone.step({"speaker_0": time % 3, "listener_0": time % 5})
        rows = worlds.observe()["observations"][0]
        assert rows[0].tolist() == [*seen["speaker_0"], *[0] * 8]
        assert rows[1].tolist() == seen["listener_0"].tolist()
        assert outcome.reward == pytest.approx(sum(rewards.values()) / 2)
        assert (outcome.terminated, outcome.truncated) == (False, time == 24)


@pytest.mark.parametrize(
    ("name", "changes", "discounts", "last_seen"),
    [
        ("Scripted", {}, [1, 1, 1, 1], 4),
        ("Scripted", {"env__kwargs": {"terminates": True}}, [1, 1, 1, 0], 3),
        ("Scripted", {"env__kwargs": {"steps": 99}, "env__time_limit": 4}, [1, 1, 1, 1], 4),
        ("annotated_for_type_checkers", {"env__kwargs": {"steps": 4}}, [1, 1, 1, 1], 4),
        ("Silent", {}, [1, 1, 1, 1], 3),
    ],
)
def test_a_time_limit_is_no_termination(name, changes, discounts, last_seen):
    chunk, _ = collected(name, **changes)
    assert chunk["discount"][:4].tolist() == discounts
    assert chunk["first"][:6].tolist() == [1, 0, 0, 0, 0, 1]
    assert (chunk["observation"][4, :, 0] == last_seen).all()
    assert chunk["alive"][4].all()


@pytest.mark.parametrize("algo", ["qmix", "pcrl"])
def test_t10_a_leaving_agents_last_reward_counts_and_it_is_never_asked_again(algo):
    chunk, tallies = collected("Leaving", algo=algo, env__team_reward="sum")
    assert chunk["reward"][:4].tolist() == [0, 5, 0, 0]
    assert chunk["discount"][:4].all()
    assert chunk["alive"][:5, 1].tolist() == [1, 1, 0, 0, 0]
    assert not chunk["observation"][2:5, 1].any()
    assert tallies["returns"] == 5 * tallies["episodes"] > 0


def test_an_agent_may_join():
    chunk, _ = collected("Joining", env__team_reward="sum")
    assert chunk["alive"][:6, 1].tolist() == [0, 0, 1, 1, 1, 0]
    assert chunk["reward"][:4].tolist() == [4, 4, 6, 6]


@pytest.mark.parametrize("name", ["InfoMasks", "ObservedMasks", "Unequal"])
@pytest.mark.parametrize("algo", ["qmix", "pcrl", "dqn"])
@pytest.mark.parametrize("epsilon", [0, 1])
def test_t11_t12_no_illegal_or_padded_action_is_sent(name, algo, epsilon):
    chunk, tallies = collected(
        name, algo=algo, explore__start=epsilon, explore__ladder=1, actor__chunk_steps=60
    )
    assert tallies["episodes"] >= 12  # and the environment, which checks, has not raised
    assert np.take_along_axis(chunk["mask"], chunk["action"][..., None].astype(int), -1).all()
    assert not chunk["mask"].all()


def test_an_agent_with_no_legal_action_is_left_out_unless_it_is_looked_up():
    worlds = started(user_task("InfoMasks")[1])
    step(worlds, *worlds.observe()["masks"][0].argmax(-1))
    actions = worlds.rows.actions(0, [2, 0, 1])
    assert (dict(actions), actions["b"]) == ({"a": 2, "c": 1}, 0)


def test_values_that_overflowed_still_give_a_legal_action():
    q, mask = torch.tensor([[0, torch.nan, torch.nan]]), torch.tensor([[False, False, True]])
    assert consistent_argmax(q, mask, 0) == 2


def test_t12_equal_observations_encode_equally_whatever_the_order_of_keys():
    worlds = started(user_task("Unequal")[1], worlds=8)
    nested = [1, 0, 0, 0, 1, 7, 0]  # flags, team.y one-hot from 1, team.z
    assert (worlds.observe()["observations"] == [nested, nested, [0, 1, 1, 0, 0, 0, 1]]).all()
    assert worlds.observe()["masks"][0].sum(-1).tolist() == [2, 4, 6]
    actions = worlds.rows.actions(0, [1, 3, 5])
    assert (actions["a"], actions["b"], actions["c"].tolist()) == (1, 13, [1, 2])


LEAVES = st.sampled_from(
    [
        spaces.Discrete(4, start=-1),
        spaces.MultiDiscrete([[2, 3], [1, 2]]),
        spaces.MultiBinary(3),
        spaces.Box(-1, 1, ()),
        spaces.Box(-5, 5, (2, 3)),
        spaces.Box(0, 255, (30, 50, 3), np.uint8),
        spaces.Box(0, 255, (24, 30), np.uint8),
        spaces.Box(0, 1, (2, 60, 24)),
    ]
)
SPACES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("xyz"), inner, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


@given(st.lists(SPACES, min_size=1, max_size=3))
def test_a_row_holds_what_gymnasium_flattens(agent_spaces):
    layout = Layout(agent_spaces, most_side=24)
    for agent, (space, sources) in enumerate(zip(agent_spaces, layout.sources(), strict=True)):
        space.seed(0)
        sample, row = space.sample(), np.zeros(layout.size, layout.dtype)
        layout.write(agent, sample, row)
        assert row.tolist() == np.append(spaces.flatten(space, sample), 0)[sources].tolist()


def test_a_large_picture_is_thinned_and_stays_bytes():
    _, task = user_task("Pictures")
    assert [picture.shape for picture in task.team.layout.pictures] == [(25, 60, 3)]
    assert task.spec.observation == ("uint8", (3, 25 * 60 * 3 + 2 + 2 + 1))
    with pytest.raises(ValueError, match="whole numbers"):
        task.team.layout.write(
            0, {"image": np.full((3, 50, 120), 0.5), "hint": 0}, np.zeros(4502, "uint8")
        )


def test_the_masks_of_an_actions_parts_join():
    menu = Menu(spaces.MultiDiscrete([2, 3]), "a")
    assert menu.legal((np.array([0, 1]), np.array([1, 0, 1]))).tolist() == [0, 0, 0, 1, 0, 1]
    assert Menu(spaces.Dict(b=spaces.Discrete(3), a=spaces.Discrete(2)), "a").action(4) == {
        "a": 1,
        "b": 1,
    }
    with pytest.raises(ValueError, match="1 for a legal"):
        Menu(spaces.Discrete(2), "a").legal([0, -np.inf])


@pytest.mark.parametrize(
    ("keywords", "starts", "refused"),
    [
        ({"what": "reward", "when": 1}, [1, 0, 1, 1, 0], 1),
        ({"what": "observation", "when": 2}, [1, 0, 0, 1, 0], 2),
        ({"what": "observation", "when": 0}, [0, 1, 1, 1, 0], 1),
        ({"what": "observation", "when": 4}, [1, 1, 1, 0, 0], 1),
        ({"what": "observation", "when": 4, "terminates": True}, [1, 1, 1, 1, 0], 0),
    ],
)
def test_t13_steps_that_are_not_finite_are_refused_and_counted(keywords, starts, refused):
    changes = {"actor__chunk_steps": 9, "learning__n_step": 1}
    chunk, tallies = collected("Faulty", env__kwargs=keywords, **changes)
    assert chunk[STARTS][:5].tolist() == starts
    assert (tallies["episodes"], tallies["refused_steps"]) == (2, 2 * refused)
    assert all(np.isfinite(column).all() for column in chunk.values())
    assert random_scores(user_task("Faulty", env__kwargs=keywords)[1])["refused_steps"] == refused


def test_an_environment_with_no_finite_step_ends_the_run():
    with pytest.raises(InputError, match="200 steps in a row"):
        collected("Faulty", env__kwargs={"when": "always"}, actor__chunk_steps=300)


def test_t15_a_mixer_reads_the_state_or_else_the_joined_observations():
    assert collected("Stateful")[0]["state"][:2].tolist() == [[0, 50], [1, 50]]
    assert "state" not in collected("Scripted")[0]
    assert user_task("Scripted")[1].why_no_state == "there is no state()"
    assert user_task("BrokenState")[1].why_no_state == "state() raised RuntimeError"
    assert user_task("Leaving")[1].why_no_state == "the size of its state changes"
    assert user_task("Scripted", algo="pcrl")[1].why_no_state == ""
    joined = user_task("mpe2.simple_speaker_listener_v4:parallel_env")[1]
    assert (joined.spec.state.size, joined.why_no_state) == (0, "")


def test_a_stored_choice_of_state_holds_whatever_another_trial_would_find():
    assert user_task("Stateful")[1].before_training() == {"env.state_size": 2}
    assert "state" not in collected("Stateful", env__state_size=0)[0]
    assert collected("Leaving", env__state_size=3)[0]["state"][:4].all()
    with pytest.raises(InputError, match="has 2 numbers"):
        user_task("Stateful", env__state_size=5)[1].before_training()


def test_a_flag_left_over_from_an_earlier_leaver_does_not_hide_the_end(monkeypatch):
    def with_old_flag(self, actions):
        observations, rewards, ends, cuts, infos = user_envs.Scripted.step(self, actions)
        return observations, rewards, ends | {"b": False}, cuts | {"b": self.time > 1}, infos

    monkeypatch.setattr(user_envs.Leaving, "step", with_old_flag)
    chunk, _ = collected("Leaving", env__kwargs={"terminates": True})
    assert chunk["discount"][:4].tolist() == [1, 1, 1, 0]


def test_instances_that_share_their_state_are_noticed():
    assert "disturb each other" in sharing(user_task("Sharing")[1].source)
    assert not sharing(user_task("GlobalChance")[1].source)


def test_closing_evaluations_take_a_small_share_of_the_budget():
    assert (
        user_task("Scripted", env__kwargs={"steps": 200}, max_steps=30_000)[1].quick_episodes == 15
    )


def test_numeric_infos_are_the_last_reported_and_averaged_over_agents():
    scores = random_scores(user_task("Reporting")[1])
    infos = {name: value for name, value in scores.items() if name.startswith("info_")}
    assert infos == {"info_level": 8, "info_success": pytest.approx(1 / 3)}


def test_a_flag_that_only_some_episodes_report_is_false_in_the_others(monkeypatch):
    episodes = iter(range(100))
    _, task = user_task("Scripted", actor__worlds=1)

    def info(self, agent):
        is_last = (agent, self.time) == ("a", 4)
        return {"won": True, "time": 3} if is_last and next(episodes) == 1 else {}

    monkeypatch.setattr(user_envs.Scripted, "info", info)
    scores = random_scores(task, episodes=4)
    assert (scores["info_won"], scores["info_time"]) == (0.25, 3)


def test_a_users_order_sets_the_turns():
    chunk, _ = collected("Unequal", algo="pcrl", env__order="user_envs:backwards")
    assert chunk["order"][0].tolist() == [2, 1, 0]
    assert chunk["mask"][0].sum(-1).tolist() == [6, 4, 2]


def test_priors_come_from_the_start_alone():
    chunk, _ = collected("Hidden", env__convention="user_envs:TellCoins")
    priors = chunk["observation"][..., -2]
    assert (priors == chunk["state"]).all()
    assert priors.any()


def test_seeds_fit_in_31_bits_and_keep_their_purposes_apart():
    seeds = [small_seeds(evaluation_seeds(1000, 0, purpose)) for purpose in Purpose]
    assert (
        seeds[0].max() < seeds[1].min() < seeds[1].max() < seeds[2].min() < seeds[2].max() < 2**31
    )


def test_environments_are_used_again_and_closed():
    kind = user_envs.Joining
    gc.collect()
    kind.made = kind.closed = 0
    _, task = user_task("Joining", actor__worlds=4)
    for _ in range(3):
        random_scores(task, episodes=12)
    assert (kind.made, kind.closed) == (4, 0)
    del task
    gc.collect()
    assert kind.closed == 4


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("Continuous", {}, "a has continuous actions"),
        ("Wordy", {}, "observation space holds Text"),
        ("Misshapen", {}, "a's observation does not fit its space"),
        ("TeamReward", {}, "'team' is none"),
        ("OldApi", {}, "five dicts"),
        ("Crashing", {}, r"ZeroDivisionError: division by zero \(user_envs.py, line \d+\)"),
        ("TurnBased", {}, "turn-based"),
        ("shared", {}, "a new environment each time"),
        ("nothing", {}, "NoneType has no possible_agents"),
        ("Scripted", {"env__kwargs": {"size": 3}}, "unexpected keyword argument 'size'"),
        ("Scripted", {"env__kwargs": {"steps": "4"}}, "steps is the text '4'"),
        ("Leaving", {"env__kwargs": {"terminates": "False"}}, "leave out the quotes"),
        ("Scripted", {"algo": "pcrl", "env__order": "user_envs:repeating"}, "each agent's id once"),
        ("Scripted", {"env__order": "user_envs:backwards"}, "is for pcrl"),
        ("Scripted", {"env__convention": "user_envs:backwards"}, "a method plan"),
        ("Scripted", {"env__convention": "cbs"}, "takes a MODULE:FACTORY"),
        ("Guessing", {"env__batched": True}, "needs actions"),
        ("my_env.py:make", {}, "should be MODULE:FACTORY"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(name, changes, words):
    with pytest.raises(InputError, match=words) as error:
        user_task(name, **changes)
    assert "\n" not in str(error.value)
