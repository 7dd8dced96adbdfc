"""`make fuzz`: run one target under atheris."""

import sys
from pathlib import Path

import atheris
import click

with atheris.instrument_imports(include=["holter_core", "holter_streams"]):
    from tools.fuzz.seeds import SEEDS
    from tools.fuzz.targets import TARGETS

_WORK = Path(__file__).parents[2] / ".cache" / "fuzz"


@click.command()
@click.argument("target", type=click.Choice(list(TARGETS)))
@click.argument("seconds", type=click.IntRange(1))
def main(target: str, seconds: int) -> None:
    """Fuzz TARGET for SECONDS. What it learns is kept for the next run."""
    (corpus := _WORK / target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = {"max_total_time": seconds, "max_len": 8192, "timeout": 20, "artifact_prefix": f"{_WORK}/{target}-"}
    flags |= {"verbosity": 0, "print_final_stats": 1}
    atheris.Setup([sys.argv[0], str(corpus), *(f"-{name}={value}" for name, value in flags.items())], TARGETS[target])
    atheris.Fuzz()


if __name__ == "__main__":
    main()
