"""`promtool test rules` on what the real exporter serves in each story: these pages, each once, and no other."""

import os
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from deploy.generator.rules import prometheus_rules
from deploy.generator.settings import STEP
from tests.deploy.shipped import STORIES, rules_of, run, settings_with
from tests.deploy.world import SCRAPE_SECONDS, scrapes
from tests.support import need

FIRING = 'ALERTS{alertstate="firing"}'
TIMES_FIRED = f"sum by (alertname) (count_over_time(({FIRING} unless {FIRING} offset {STEP})[2h:{STEP}]))"


def input_series(story):
    everything = [values for _, values in scrapes(story.play, story.minutes)]
    written = defaultdict(list)
    for series in dict.fromkeys(series for values in everything for series in values):
        for before, values in zip([{}, *everything], everything, strict=False):
            written[series].append(values.get(series) or ("stale" if series in before else "_"))
    return [{"series": series, "values": " ".join(values)} for series, values in written.items()]


def expectations(story, rules):
    at_once = defaultdict(list)
    for page in story.pages:
        rule = next(rule for rule in rules if rule["alert"] == page.alert)
        annotations = {"summary": page.summary, "runbook_url": f"docs/runbook.md#{page.alert.lower()}"}
        at_once[page.alert, page.minute].append(
            {"exp_labels": page.labels | rule["labels"], "exp_annotations": annotations}
        )
    return [
        {"alertname": alert, "eval_time": f"{int(minute * 60)}s", "exp_alerts": alerts}
        for (alert, minute), alerts in at_once.items()
    ]


def check(story, tmp_path):
    settings = settings_with(**story.settings)
    rules = prometheus_rules(settings)
    (tmp_path / "rules.yml").write_bytes(orjson.dumps(rules))
    counts = Counter(page.alert for page in story.pages)
    fired = [{"labels": f'{{alertname="{alert}"}}', "value": count} for alert, count in counts.items()]
    case = {
        "interval": f"{SCRAPE_SECONDS}s",
        "input_series": input_series(story),
        "alert_rule_test": expectations(story, rules_of(rules)),
        "promql_expr_test": [{"expr": TIMES_FIRED, "eval_time": f"{story.minutes}m", "exp_samples": fired}],
    }
    test = {"rule_files": ["rules.yml"], "evaluation_interval": str(STEP), "tests": [case]}
    (tmp_path / "test.yml").write_bytes(orjson.dumps(test))  # JSON is YAML.
    run("promtool", "test", "rules", tmp_path / "test.yml")


@pytest.fixture(scope="module")
def checks(request, tmp_path_factory):
    """The selected stories, running on every core."""
    need("promtool")
    names = [
        item.callspec.params["name"] for item in request.session.items if getattr(item, "function", None) is test_story
    ]
    pool = ThreadPoolExecutor(os.cpu_count())
    yield {name: pool.submit(check, STORIES[name], tmp_path_factory.mktemp("story")) for name in names}
    pool.shutdown(cancel_futures=True)


@pytest.mark.integration
@pytest.mark.parametrize("name", STORIES)
def test_story(name, checks):
    checks[name].result()


def test_every_alert_has_a_story_that_fires_it_and_a_near_twin_that_does_not():
    alerts = {rule["alert"] for rule in rules_of(prometheus_rules(settings_with(permanent_clusters=".+")))}
    assert {page.alert for story in STORIES.values() for page in story.pages} == alerts
    assert {story.spares for story in STORIES.values() if story.spares} == alerts
    assert not [name for name, story in STORIES.items() if story.spares in {page.alert for page in story.pages}]
