import http.client
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url, timeout=20):
    """The body as text. Raises OSError (HTTPError is one) unless the status is 2xx."""
    try:
        with _DIRECT.open(url, timeout=timeout) as response:
            return response.read().decode()
    except http.client.HTTPException as error:
        raise OSError(f"{url}: {error!r}") from error


def scrape(base):
    """The /metrics page of the server at `base`, such as http://127.0.0.1:24750."""
    return Page(get(f"{base}/metrics"))


class Page:
    """A parsed /metrics page."""

    def __init__(self, text):
        self.text = text
        self.families = list(text_string_to_metric_families(text))

    def samples(self, name, /, **labels):
        """The samples (with .labels and .value) of this name that have at least these labels."""
        return [
            sample
            for family in self.families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def value(self, name, /, **labels):
        """The sum of the matching samples, or None if there are none."""
        found = self.samples(name, **labels)
        return sum(sample.value for sample in found) if found else None

    def states(self, **labels):
        """Each member's current state."""
        found = self.samples("holter_member_state", **labels)
        return {sample.labels["member"]: sample.labels["state"] for sample in found if sample.value}

    def counters(self):
        """Every series that must never fall."""
        return {
            (sample.name, *sorted(sample.labels.items())): sample.value
            for family in self.families
            if family.type in ("counter", "histogram")
            for sample in family.samples
        }
