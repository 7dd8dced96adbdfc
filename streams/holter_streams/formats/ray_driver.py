"""What Ray prints in a driver's terminal without a date: `(autoscaler +20s) message`."""

from holter_streams.formats import autoscaler_summaries, ray_words
from holter_streams.formats.base import Format, Lines, Messages
from holter_streams.log import Log

_HEADER = rb"\((?:(?:autoscaler|scheduler) \+[\dhms]{2,12}\) |raylet\) (?=The node with))"

MESSAGES = Messages()


@MESSAGES.on(rb"(?:Error: )?No available node types can fulfill")
def _nothing_fits(log: Log, text: bytes) -> None:
    """It has no time of its own, so it waits for a status block that lists the demand."""
    scaling = log.scaling()
    scaling.undated = list(dict.fromkeys([*scaling.undated, *autoscaler_summaries.shapes(text)]))[-100:]


FORMAT = Format("ray_driver", _HEADER, (Lines(_HEADER, MESSAGES + ray_words.MESSAGES),))
