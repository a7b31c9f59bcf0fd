"""An actor's work, apart from how weights reach it and experience leaves."""

from actors.collection import Collector
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation, trained_player
from actors.tasks.base import Scores, Task
from common.config import Config
from common.networks import build_network
from common.seeds import Purpose, stream
from common.specs import Arrays, specs_of

_VALIDATION_SLICE_STEPS = 8


def validation(config: Config, task: Task, weights: Arrays) -> Evaluation:
    """The same episodes every time, so that scores can be compared to choose the best."""
    episodes = min(config.actor.validation_episodes, task.quick_episodes)
    seeds = evaluation_seeds(episodes, config.seed, Purpose.VALIDATION)
    return Evaluation(task, trained_player(config, task, weights), seeds)


class Actor:
    def __init__(self, config: Config, task: Task, key: int) -> None:
        """`key` sets this actor's random stream apart from the others of its run."""
        self._config, self._task = config, task
        self._network = build_network(config, task.observer(1).spec)
        rng = stream(Purpose.TRAINING, config.seed, key)
        self.collector = Collector(config, task, self._network, rng)
        self._validation: Evaluation | None = None
        self.weight_specs = specs_of(self._network.weights())

    def load(self, weights: Arrays, epsilon: float) -> None:
        self._network.load_weights(weights)
        self.collector.exploration.epsilon = epsilon

    @property
    def is_validating(self) -> bool:
        return self._validation is not None

    def begin_validation(self, weights: Arrays) -> None:
        self._validation = validation(self._config, self._task, weights)
        self._collected_before = self.collector.env_steps

    def validate_a_little(self, is_idle: bool = False) -> Scores | None:
        """The scores, from the call that ends the validation."""
        if not (job := self._validation):
            return None
        scores, share = None, self._task.validation_share
        if share is None or is_idle:
            scores = job.advance(_VALIDATION_SLICE_STEPS)
        else:
            allowed = share * (self.collector.env_steps - self._collected_before)
            while not scores and job.env_steps < allowed:
                scores = job.advance(1)
        if scores:
            self._validation = None
        return scores
