"""Networks on a user's environment: scaling, pictures, encoders, priors and absent agents."""

import numpy as np
import pytest
import torch
from helpers import config_and_samples, train_in_process, trainer_and_batch, user_task

from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation, trained_player
from common.networks.scaling import Standardize
from learner.trainer import Trainer

SMALL = {"network__width": 32, "learning__batch_size": 64, "replay__warm_up": 200}


def learned_return(name, updates=250, **changes):
    config, task = user_task(name, **SMALL | changes)
    player = trained_player(config, task, train_in_process(config, task, updates).weights())
    return Evaluation(task, player, evaluation_seeds(50, 0)).finish()["return_mean"]


def test_standardize_by_hand():
    scale = Standardize(kinds=2, features=2)
    values = torch.tensor([[1.0, 7], [5, 7], [100, 0], [300, 8], [999, 999]])
    scale.watch(values, torch.tensor([[1, 0], [1, 0], [0, 1], [0, 1], [0, 0]]))
    scaled = scale(torch.tensor([[7.0, 9], [0, 6]]), torch.tensor([0, 1]))
    assert scaled.tolist() == [[2, 2], [-2, 0.5]]  # the 7s never varied, so they are only centred


def test_a_rare_value_is_not_scaled_up_without_bound():
    scale = Standardize(1, 1, centred=False)
    scale.watch(torch.tensor([[0.0]] * 999 + [[50.0]]))
    assert scale(torch.tensor([50.0])).item() == pytest.approx(4)


@pytest.mark.parametrize("algo", ["qmix", "pcrl", "dqn", "iql"])
@pytest.mark.parametrize(
    "keywords",
    [{"offset": 3e4, "prize": 1e5}, {"scale": 1e-5, "prize": 1e-6}],
    ids=["big", "small"],
)
def test_defaults_learn_at_any_scale_of_inputs_and_rewards(algo, keywords):
    earned = learned_return(
        "Guessing", 500 if algo == "dqn" else 250, algo=algo, env__kwargs=keywords
    )
    assert earned / keywords["prize"] > 1.9  # of 2; chance is 1


def test_pictures_are_learned_from():
    assert learned_return("Pictures", updates=100, learning__batch_size=32) > 1.9


def test_a_users_encoder_is_trained_through():
    assert learned_return("Guessing", network__encoder="user_envs:encoder") > 1.9


def test_priors_tell_what_no_agent_senses():
    assert learned_return("Hidden", env__convention="user_envs:TellCoins") > 1.9
    assert learned_return("Hidden") < 1.3


@pytest.mark.parametrize("algo", ["qmix", "vdn", "iql", "pcrl", "dqn"])
def test_t10_an_absent_agent_drops_out_of_the_loss(algo):
    def errors(disturb):
        trainer, batch = trainer_and_batch(
            "pettingzoo", algo=algo, env__factory="user_envs:Leaving"
        )
        absent = ~batch["alive"]
        assert absent[:, 0].any()
        batch["observation"][..., :-1][absent] += disturb
        if algo not in ("pcrl", "dqn"):  # which rely on its action being 0
            batch["action"][absent] += disturb
        return trainer.update(batch, 0.01)[1]

    torch.testing.assert_close(errors(0), errors(2))


@pytest.mark.parametrize("algo", ["qmix", "iql", "pcrl", "dqn"])
def test_t11_no_masked_action_is_in_a_target_and_the_loss_stays_finite(algo):
    def errors(bonus):
        trainer, batch = trainer_and_batch(
            "pettingzoo",
            algo=algo,
            env__factory="user_envs:InfoMasks",
            network__kind="priority" if algo == "pcrl" else "paper",  # no mean over all actions
            learning__precision="float32",
        )
        batch["mask"][..., 2], batch["mask"][..., 0] = False, True
        batch["action"][batch["action"] == 2] = 0
        parts = trainer.save()
        for weights in (parts["network"], parts["target"]):
            # In dqn, too, output 2 is a joint action that holds a 2.
            weights["advantage_head.2.bias" if algo == "pcrl" else "head.bias"][2] += bonus
        trainer.restore(parts)
        return trainer.update(batch, 0.01)[1]

    assert errors(0).isfinite().all()
    torch.testing.assert_close(errors(0), errors(1000))


def test_scales_survive_a_restart():
    config, spec, samples = config_and_samples("pettingzoo", env__factory="user_envs:Stateful")
    before, after = (Trainer(config, spec, torch.device("cpu")) for _ in range(2))
    before.update(before.upload(samples), 0.01)
    after.restore(saved := before.save())
    np.testing.assert_equal(after.save(), saved)
    assert saved["rewards"]["peak"] == 2
    assert saved["target"]["mixer.senses.standardize.centre"][0, 1] == 50
