"""What can be found wrong with a start before it trains. Each imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from common.addresses import host_of
from common.config import Config
from common.errors import InputError
from common.process import log
from learner.options import TrainOptions
from learner.progress import Counters
from learner.ranks import Rank

if TYPE_CHECKING:
    from actors.tasks.base import Task


def check_access(options: TrainOptions, rank: Rank) -> None:
    """Before any child starts, so that a fault is told once."""
    if options.public_address:
        from common.admission import address_to_bind

        address_to_bind(options.public_address, options.keys)
    if options.keys:
        from common.keys import read_allowed, read_client_keys, read_server_secret

        for read in (read_server_secret, read_allowed, read_client_keys):
            read(options.keys)
    addresses = options.replay or [options.bind or ""]
    if rank.spans_machines and not all(map(host_of, addresses)):
        raise InputError("learners on several machines need a tcp address in --replay or --bind")


def check_only(config: Config, task: Task, options: TrainOptions) -> None:
    from learner.checkpoints import resumable
    from learner.devices import choose_device
    from learner.replay_plan import checked_plan
    from learner.run_folder import check_same_run, check_writable

    check_writable(options.out or Path("runs"))
    if options.out and (latest := resumable(options.out)[0]):
        check_same_run(options.out, latest.config, config)
    choose_device(options.device)
    checked_plan(config, task, Counters(), has_own_table=not options.replay)
    log.info("the settings are sound")
