"""Stands in for a paging service: prints the alerts that Grafana or Alertmanager posts to it."""

import sys

import orjson
from aiohttp import web


async def page(request: web.Request) -> web.Response:
    try:
        lines = [
            f"{alert['status']} {alert['labels']['alertname']}: {alert['annotations'].get('summary', '')}"
            for alert in (await request.json(loads=orjson.loads))["alerts"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise web.HTTPBadRequest(text="not a webhook message of Grafana or Alertmanager") from error
    for line in lines:
        # Names come from logs, and must not drive the terminal.
        print("".join(char if char.isprintable() else "?" for char in line), flush=True)
    return web.Response()


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/", page)
    web.run_app(app, host=sys.argv[1], port=int(sys.argv[2]))
