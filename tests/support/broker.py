from tests.support.processes import free_port, missing
from tools.broker import Broker, MissingToolError


def new_broker(folder, **traits):
    """A broker of the test's own, to use as a context manager. Most tests share the `brokers` fixture instead."""
    try:
        return Broker(folder, free_port(), controller_port=free_port(), **traits)
    except MissingToolError as error:
        return missing(str(error))
