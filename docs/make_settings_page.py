"""Prints docs/settings.md from the typed settings. Run it with `make docs`."""

from actors.__main__ import ActorOptions
from common.config import Config
from common.schema import leaf_fields
from learner.options import TrainOptions
from pcrl.check_env import CheckOptions
from pcrl.comparing.command import CompareOptions
from pcrl.evaluate import EvalOptions
from pcrl.exporting.command import ExportOptions
from pcrl.keys import KeysOptions
from pcrl.planning.options import PlanOptions, ReplanOptions
from pcrl.reporting.command import ReportOptions
from pcrl.reproducing.arms import ReproduceOptions
from replay.__main__ import ReplayOptions

INTRODUCTION = """# Settings

`make docs` writes this page from the source; `--help` has the same text.
A config key is both a flag and a TOML key: `--learning.batch-size 64`, or `batch_size = 64`
under `[learning]`. Presets change these defaults, and `pcrl presets NAME` prints the result.
The other tables are flags only."""

TABLES = {
    "Config keys": Config,
    "`pcrl train` and `python -m learner`": TrainOptions,
    "`pcrl eval`": EvalOptions,
    "`pcrl check-env`": CheckOptions,
    "`pcrl export`": ExportOptions,
    "`pcrl compare`": CompareOptions,
    "`pcrl reproduce`": ReproduceOptions,
    "`pcrl report`": ReportOptions,
    "`pcrl plan`": PlanOptions,
    "`pcrl replan`": ReplanOptions,
    "`pcrl keys`": KeysOptions,
    "`python -m replay`": ReplayOptions,
    "`python -m actors`": ActorOptions,
}

if __name__ == "__main__":
    print(INTRODUCTION)
    for title, model in TABLES.items():
        print(f"\n## {title}\n\n| Flag | Default | Meaning |\n|---|---|---|")
        for key, field in leaf_fields(model):
            default = "" if field.default in (None, (), {}) else str(field.default)
            default = default.lower() if field.annotation is bool else default
            print(f"| `--{key.replace('_', '-')}` | {default} | {field.description} |")
