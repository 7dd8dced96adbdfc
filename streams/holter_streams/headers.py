"""Recognising where a record of any known format begins."""

import re

from holter_streams.formats import FORMATS

_ANYWHERE = [one for one in FORMATS.values() if not one.opens_file_only]
_ANY = b"|".join(one.header for one in _ANYWHERE)

ANY_HEADER = re.compile(_ANY)
FIRST_HEADER = re.compile(b"|".join(one.header for one in FORMATS.values() if one.opens_file_only))

_NAMED = re.compile(b"|".join(b"(?P<%b>%b)" % (one.name.encode(), one.header) for one in FORMATS.values()))


def format_at(buffer: bytes, position: int, *, first: bool) -> str | None:
    """The format whose record begins here. `first` says that its stream has had no record yet."""
    name = (found := _NAMED.match(buffer, position)) and found.lastgroup
    return name if name and (first or not FORMATS[name].opens_file_only) else None
