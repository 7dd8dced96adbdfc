"""Masks secrets in log bytes. A mask is as long as what it hides and keeps line ends, so offsets hold.

Running these expressions over every byte would cost more than the rest of shipping. So a SIMD search finds the
few places that hold a telltale literal, and only those are examined.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from holter_core.rules import compile_pattern

REACH = 16 * 1024
"""Whoever masks a stream piece by piece must include this much of what lies around each piece."""

_Span = tuple[int, int]
_Finder = Callable[[bytes, int], Iterator[_Span]]

_STARS = bytes(byte if byte in b"\r\n" else ord("*") for byte in range(256))

_NAME = re.compile(
    rb"(?:(?P<password>pass(?:word|wd|phrase))|token|secret"
    rb"|(?:api|access|secret|private|account|auth|license)[_-]?keys?)\b",
    re.IGNORECASE,
)
# Quotes and line ends may be escaped, since a line may sit inside a JSON string.
_ASSIGNS = re.compile(rb"""=|\ =\ |:\ +|\\?["']\ ?[:=]\ *|:(?=[^\d\s/:])""", re.VERBOSE)
_FLAG = re.compile(rb"--[\w-]{0,64}\Z")
_FOLLOWS_FLAG = re.compile(rb"""\ +(?!-)|\\?["'],\ *(?!\ |\\?["']-)""", re.VERBOSE)
_VALUE = re.compile(
    rb"""  b?\\"((?:[^"\\\n]|\\[^"\n]){0,8192})
         | b?"((?:[^"\\\n]|\\.){0,8192})
         | b?'((?:[^'\\\n]|\\.){0,8192})
         | \[(\\?["'][^\]\n]{0,8192})
         | (?![{\[])((?:[^\s"'\\]|\\[^nrt"'\s]){1,8192})""",
    re.VERBOSE,
)
_BARE = 5
# In '--password=', the quote closes the flag, and opens no value.
_CLOSES = re.compile(rb"""\\?["'](?:,[ "'\\]|[\]})]+(?:[\s,]|\Z))""")
_NO_VALUE = re.compile(rb"none|null|nil|true|false|", re.IGNORECASE)
# Ray numbers its workers with "tokens", and models have tokens such as </s> and [PAD].
_NO_TOKEN = re.compile(rb"-?[\d.]{1,7}|<[^>]*>|\[\w+\]")

_AUTHORIZATION = re.compile(rb"(?:[Bb]earer|BEARER) +([\w.~+/=-]{8,8192})|Basic ([A-Za-z0-9+/]{8,8192}=*)")
_PROSE = re.compile(rb"[A-Za-z][a-z]*\.?")
# At the very end of the data, a short match may be the start of a key that is still being written.
_ISSUED_KEY = re.compile(
    rb"""(?:(?<![A-Za-z0-9])|(?<=\\[nt]))
         (?: A[KS]IA([A-Z0-9]{16}\b|[A-Z0-9]+\Z)
           | (?:hf_|gh[pos]_)([A-Za-z0-9]{20,255}|[A-Za-z0-9]+\Z)
           | (?<![_-])sk-([\w-]{20,255}|[\w-]+\Z)
           | eyJ([\w-]{8,4096}\.eyJ[\w.-]{8,8192}))""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(rb"""://[^\s/:"'\[]{0,256}:([^\s/"']{1,1024}(?=@)|(?!\d+\Z)[^\s/"']{1,1024}\Z)""")
_KEY_BODY = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,}=*")
_KEY_END = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{1,39}=*(?=\\[rn]|\s*\Z)")
_KEY_HEADER = re.compile(rb"Proc-Type:|DEK-Info:|\A\s*\Z")


def _assigned(data: bytes, at: int) -> Iterator[_Span]:
    for name in _NAME.finditer(data, max(at - 7, 0), at + 12):
        joint = _ASSIGNS.match(data, name.end())
        if not joint and _FLAG.search(data, max(at - 64, 0), name.start()):
            joint = _FOLLOWS_FLAG.match(data, name.end())
        if joint and not _CLOSES.match(data, joint.end()) and (value := _VALUE.match(data, joint.end())):
            group = value.lastindex or 0
            text = value[group].rstrip(b",;:)]}") if group == _BARE else value[group]
            if not _NO_VALUE.fullmatch(text) and (name["password"] or not _NO_TOKEN.fullmatch(text)):
                yield value.start(group), value.start(group) + len(text)


def _authorization(data: bytes, at: int) -> Iterator[_Span]:
    found = _AUTHORIZATION.match(data, at)
    if found and not _PROSE.fullmatch(found[group := found.lastindex or 0]):
        yield found.span(group)


def _issued_key(data: bytes, at: int) -> Iterator[_Span]:
    if found := _ISSUED_KEY.match(data, at):
        yield found.span(found.lastindex or 0)


def _private_key(data: bytes, at: int) -> Iterator[_Span]:
    """The base64 of a PEM key, whose lines may each be behind a log prefix, or all be on one line."""
    if b"-----BEGIN " not in data[max(at - 32, 0) : at]:
        return
    begun = False
    for number, line in enumerate(data[at : at + REACH].partition(b"-----END")[0].split(b"\n")):
        runs = list(_KEY_BODY.finditer(line))
        ends = _KEY_END.finditer(line) if begun or runs else ()
        yield from ((at + run.start(), at + run.end()) for run in (*runs, *ends))
        if not runs and (begun or (number and not _KEY_HEADER.search(line))):
            return
        begun = begun or bool(runs)
        at += len(line) + 1


def _url_passwords(data: bytes) -> Iterator[_Span]:
    # Many logs have a URL on every line, so start from the rare "@", and from the end of the data.
    at = -1
    while at < len(data):
        if (at := data.find(b"@", at + 1)) < 0:
            at = len(data)
        scheme = data.rfind(b"://", max(at - 1290, 0), at)
        if scheme >= 0 and (found := _URL_PASSWORD.match(data, scheme)):
            yield found.span(1)


_TELLTALES: list[tuple[bytes, _Finder]] = [
    (literal, finder)
    for finder, literals in (
        (_assigned, b"assw|ASSW|assph|ASSPH|ecret|ECRET|OKEN|oken=|oken:|oken |oken'|oken\"|oken\\"),
        (_assigned, b"_key|_KEY|-key|-Key|-KEY|ikey|iKey|IKEY|sKey|tKey|eKey"),
        (_authorization, b"Bearer |bearer |BEARER |Basic "),
        (_issued_key, b"AKIA|ASIA|hf_|sk-|ghp_|gho_|ghs_|eyJ"),
        (_private_key, b"PRIVATE KEY--"),
    )
    for literal in literals.split(b"|")
]


@cache
def _telltale_search() -> Any:
    from ahocorasick_rs import BytesAhoCorasick, MatchKind  # Finished logs are read without it.

    # Only the leftmost kinds use the SIMD prefilter, which is twenty times as fast.
    return BytesAhoCorasick([literal for literal, _ in _TELLTALES], matchkind=MatchKind.LeftmostFirst)


class Redactor:
    """Masks the known kinds of secret, and what each of the user's RE2 `patterns` matches, or its first group."""

    def __init__(self, patterns: Iterable[str] = (), *, known_kinds: bool = True) -> None:
        self._patterns = [compile_pattern(f"(?m){pattern}") for pattern in patterns]
        self._known_kinds = known_kinds

    def mask(self, data: bytes) -> bytes:
        masked = None
        for start, end in self._secrets(data):
            masked = masked or bytearray(data)
            masked[start:end] = data[start:end].translate(_STARS)
        return bytes(masked) if masked else data

    def _secrets(self, data: bytes) -> Iterator[_Span]:
        if self._known_kinds:
            for index, at, _ in _telltale_search().find_matches_as_indexes(data):
                yield from _TELLTALES[index][1](data, at)
            yield from _url_passwords(data)
        for pattern in self._patterns:
            for found in pattern.finditer(data):
                yield found.span(1 if pattern.groups and found.start(1) >= 0 else 0)
