"""/healthz and /readyz, for a supervisor. They tell nothing about any cluster, so they ask for no token."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from holter_core.errors import HolterError


@asynccontextmanager
async def probes(host: str, port: int, ready: Callable[[], bool]) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ready\n") if ready() else web.Response(status=503, text="not ready\n")

    application = web.Application()
    application.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise HolterError(f"cannot listen on {host}:{port} ({error}): choose another --health-listen") from error
        yield
    finally:
        await runner.cleanup()
