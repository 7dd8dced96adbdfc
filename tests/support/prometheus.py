from urllib.parse import urlencode

import orjson

from tests.support.metrics import get
from tests.support.processes import Process, free_port, need, wait_until


class Prometheus:
    """A real Prometheus on loopback, as a context manager. Its database is `folder`/data.

    `targets` are HOST:PORT, scraped as the job `holter`; `config` adds or replaces top-level keys of its file.
    """

    def __init__(self, folder, targets=(), *, config=None, flags=()):
        folder.mkdir(parents=True, exist_ok=True)
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "holter", "static_configs": [{"targets": list(targets)}]}],
            **(config or {}),
        }
        (folder / "prometheus.yml").write_bytes(orjson.dumps(settings))  # JSON is YAML.
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.process = Process(
            need("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address={address}",
            *flags,
            log=folder / "prometheus.log",
        )

    def __enter__(self):
        try:
            wait_until(lambda: not self.process.running or get(f"{self.url}/-/ready"), "Prometheus")
            assert self.process.running, self.process.output
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()

    def api(self, path, **parameters):
        return orjson.loads(get(f"{self.url}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def query(self, expression, **parameters):
        """An instant query, as a list of (labels, value). `time=` picks the instant."""
        found = self.api("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]
