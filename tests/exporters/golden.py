"""Files that the tests hold to what the code gives. HOLTER_TEST_REFRESH=1 rewrites them."""

import os


def assert_current(path, expected):
    if os.environ.get("HOLTER_TEST_REFRESH"):
        path.write_text(expected, encoding="utf-8")
    assert path.read_text(encoding="utf-8") == expected, f"{path.name} is stale: run `make golden`"
