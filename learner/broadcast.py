"""Answers actors with the run's config, the newest weights and validation jobs."""

import time

from common.config import Config
from common.transport import Listener
from common.wire import Message, WireError
from learner.crew import Validation, Weights

_ACTOR_SILENCE_SECONDS = 10.0


class Broadcast:
    """Actors pull, so a late or slow one gets the newest weights and no queue builds up."""

    def __init__(
        self, listener: Listener, run: str, start: str, config: Config, shards: tuple[str, ...]
    ) -> None:
        self.listener = listener
        self.weights: Weights | None = None
        self._run, self._start = run, start
        self._setup = {"start": start, "config": config.model_dump(), "replay": shards}
        self._heard: dict[bytes, float] = {}
        self._job: Validation | None = None
        self._job_holder: bytes | None = None

    @property
    def actors(self) -> int:
        return len(self._heard)

    def validate(self, job: Validation) -> None:
        self._job, self._job_holder = job, None

    def attend(self) -> None:
        self.listener.attend(self.handle)
        gone = time.monotonic() - _ACTOR_SILENCE_SECONDS
        while self._heard and self._heard[oldest := next(iter(self._heard))] < gone:
            del self._heard[oldest]

    def handle(self, peer: bytes, message: Message) -> None:
        if self._heard.pop(peer, None) or message.kind == "poll":
            self._heard[peer] = time.monotonic()  # which keeps them in the order last heard
        if message.kind == "ping":
            self.listener.send(peer, Message("pong", self._run))
        elif message.kind == "poll":
            self._answer_poll(peer, message)
        elif message.kind == "scores":
            self._take_scores(message)
        else:
            raise WireError(f"this is a learner, which takes no {message.kind!r:.40}")

    def _answer_poll(self, peer: bytes, poll: Message) -> None:
        replies = []
        is_new = poll.read("start", str) != self._start
        if is_new:
            replies.append(Message("setup", self._run, dict(self._setup)))
        if self.weights and (is_new or poll.read("version", int) != self.weights.version):
            body = {"version": self.weights.version, "epsilon": self.weights.epsilon}
            replies.append(Message("weights", self._run, body, self.weights.arrays))
        if self._job and self._job_holder not in self._heard:
            self._job_holder, weights = peer, self._job.weights
            replies.append(Message("validate", self._run, {"job": weights.version}, weights.arrays))
        for reply in (*replies, Message("current", self._run)):
            self.listener.send(peer, reply)

    def _take_scores(self, message: Message) -> None:
        if message.run != self._run:
            raise WireError(f"run id {message.run!r:.40} is not this learner's")
        scores = message.read_numbers("scores")
        if "return_mean" not in scores:
            raise WireError("scores must have return_mean among them")
        answers = message.read("start", str), message.read("job", int)
        if self._job and answers == (self._start, self._job.weights.version):
            self._job.scores, self._job = scores, None
