from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from holter_core.errors import HolterError
from holter_exporters.typed_time import read_time


def at(text):
    return datetime.fromisoformat(text).timestamp()


BERLIN = ZoneInfo("Europe/Berlin")
LOGS = at("2026-03-03T22:00+01:00"), at("2026-03-04T15:00+01:00")
NOW = at("2027-01-10T12:00+01:00")


@pytest.mark.parametrize(
    "typed",
    [
        "2026-03-04 14:30",
        "2026-03-04T14:30:00",
        "2026-03-04t13:30:00.000z",
        "2026-03-04 14:30:00,000",
        "2026-03-04 05:30 -08:00",
        "2026-03-04 15:30 UTC+2",
        "2026-03-04 13:30 utc",
        "2026/3/4 14:30",
        "4 March 2026 14:30",
        "March 4th, 2:30 pm",
        "  mar 4   14:30 ",
        "14:30",
        "2:30PM",
        "30m",
        "-30 minutes",
        "0.5h",
        "1772631000",
        "@1772631000.0",
        "1772631000000",
    ],
)
def test_ways_to_write_one_instant(typed):
    assert read_time(typed, BERLIN, LOGS, NOW) == at("2026-03-04T14:30+01:00")


@pytest.mark.parametrize(
    ("typed", "closing", "meant"),
    [
        ("23:00", False, "2026-03-03T23:00+01:00"),
        ("15:30", True, "2026-03-04T15:30+01:00"),
        ("2026-03-04", False, "2026-03-04T00:00+01:00"),
        ("2026-03-04", True, "2026-03-04T23:59:59.999999+01:00"),
        ("2026-07-01 12:00", False, "2026-07-01T12:00+02:00"),
        ("Dec 31", False, "2025-12-31T00:00+01:00"),
        ("31.12.2025", False, "2025-12-31T00:00+01:00"),
        ("12/31/2025", False, "2025-12-31T00:00+01:00"),
        ("2 hours ago", False, "2027-01-10T10:00+01:00"),
        ("Yesterday 9:00", False, "2027-01-09T09:00+01:00"),
        ("today", False, "2027-01-10T00:00+01:00"),
        ("now", True, "2027-01-10T12:00+01:00"),
    ],
)
def test_what_is_left_out_comes_from_the_logs_or_the_clock(typed, closing, meant):
    assert read_time(typed, BERLIN, LOGS, NOW, closing=closing) == at(meant)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("03/04/2026", "day first or month first"),
        ("14:30 PST", "zone PST is ambiguous"),
        *(
            (typed, "is not a time")
            for typed in ("soon", "14", "25:00", "March", "2026-02-30", "9" * 40, " ", "Monday")
        ),
    ],
)
def test_what_could_be_misread_is_refused(typed, cause):
    with pytest.raises(HolterError, match=cause):
        read_time(typed, BERLIN, LOGS, NOW)
