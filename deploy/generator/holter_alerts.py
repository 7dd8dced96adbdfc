"""Alerts about Holter itself. The stage nearest to Prometheus pages: the exporter, the pipeline, then a cluster."""

from deploy.generator.alert import IN_CLUSTER, SETTLE, Alert, cluster_is, down, live
from deploy.generator.promql import CLUSTER, Query, call, once, quoted
from deploy.generator.settings import Duration, Holter, Settings
from holter_core.settings import DEFAULT_CLUSTER_EXPIRY

CLUSTER_CLOSED = "HolterClusterClosed"

_NO_EXPORTER = Query("absent(holter_exporter_ready == 1)")


def alerts(settings: Settings) -> list[Alert]:
    limits = settings.holter
    # One exporter that has lost Kafka sees every cluster as unobserved, so all of them must say so.
    unobserved = Query('holter_cluster_state{state="unobserved"}').by("min", CLUSTER).op("==", 1)
    lost_bytes = _grown("holter_log_lost_bytes_total", limits.event_hold)
    return [
        Alert(
            "HolterExporterAbsent",
            "critical",
            _absent(limits),
            limits.exporter_for,
            "No ready Holter exporter is scraped{{ with .Labels.holter_cluster }} for {{ . }}{{ end }}.",
            pages_if_unanswered=True,
        ),
        Alert(
            "HolterPipelineBehind",
            "critical",
            _behind(limits),
            limits.pipeline_for,
            "Holter's processor is behind or down, or Kafka is, so alerts are late or missing.",
        ),
        Alert(
            "HolterClusterUnobserved",
            "critical",
            unobserved.unless(_behind(limits)),
            limits.unobserved_for,
            f"The logs of {IN_CLUSTER} have stopped arriving: its head or its shipper is down.",
        ),
        *_closed(limits),
        Alert(
            "HolterShipperDown",
            "warning",
            _shipper_down(),
            limits.shipper_for,
            f"The shipper on {{{{ .Labels.origin }}}} in {IN_CLUSTER} is silent, or cannot read its logs.",
        ),
        Alert(
            "HolterLogBytesLost",
            "warning",
            live(lost_bytes),
            SETTLE,
            f"Logs of {IN_CLUSTER} were gone before Holter read them.",
        ),
        Alert(
            "HolterRecordsRejected",
            "warning",
            _rejected(limits),
            SETTLE,
            "Holter skipped records from Kafka ({{ .Labels.cause }}).",
        ),
        Alert(
            "HolterInputNotRecognised",
            "warning",
            _unrecognised(limits),
            SETTLE,
            "Holter does not recognise {{ with .Labels.source }}lines about liveness in {{ . }}"
            f"{{{{ else }}}}any log{{{{ end }}}} of {IN_CLUSTER}.",
        ),
        Alert(
            "HolterClockSkewed",
            "warning",
            _skewed(limits),
            limits.skew_for,
            f"The clock or the time zone of {{{{ .Labels.origin }}}} in {IN_CLUSTER} is wrong.",
        ),
    ]


def _absent(limits: Holter) -> Query:
    """No exporter at all, or none for a cluster that was live when its target last answered.

    A target that has been removed, as a job cluster's pod is at its end, has no `up` series and is no alarm.
    """
    was_live = Query(f'last_over_time(holter_cluster_state{{state="live"}}[{Duration(int(DEFAULT_CLUSTER_EXPIRY))}])')
    silent = Query("up == 0", compound=True).otherwise(Query("holter_exporter_ready == 0", compound=True))
    dropped = was_live.op("==", 1).also(silent, "job", "instance").by("max", CLUSTER)
    unserved = dropped.unless(Query("holter_cluster_state"), CLUSTER)
    return _NO_EXPORTER.otherwise(unserved.unless(_NO_EXPORTER)) if limits.always_on else unserved


def _behind(limits: Holter) -> Query:
    """As of the scrape, whatever its interval, and by the exporter that knows best."""
    processed = "holter_partition_processed_timestamp_seconds"
    delay = Query(f"timestamp({processed}) - {processed}").by("min", "job", "partition")
    return delay.by("max", "job").op(">", limits.pipeline_behind.seconds)


def _closed(limits: Holter) -> list[Alert]:
    if not limits.permanent_clusters:
        return []
    closed = cluster_is("closed").also(
        Query(f"holter_cluster_state{{{CLUSTER}=~{quoted(limits.permanent_clusters)}}}"), CLUSTER
    )
    summary = f"{IN_CLUSTER} has shut down, and it is meant to be permanent."
    return [Alert(CLUSTER_CLOSED, "critical", closed, limits.closed_for, summary)]


def _shipper_down() -> Query:
    silent = once("holter_shipper_up", "origin", "shipper").op("==", 0)
    unreadable = once("holter_shipper_unreadable_sources", "origin", "shipper").op(">", 0)
    # With the GCS down, no log says that a node has died and taken its shipper with it.
    return live(silent.otherwise(unreadable).by("max", CLUSTER, "origin").unless(down("ray_gcs"), CLUSTER))


def _grown(counter: str, span: Duration, *labels: str) -> Query:
    """A counter that is higher than it was `span` ago, or than when its cluster first appeared.

    increase() misses a series that is born at 1. Here it starts from 0 if its cluster was there without it.
    """
    now = once(counter, *labels)
    born = now.op("*", 0).also(Query(f"holter_cluster_state offset {span}"), CLUSTER)
    lowest = Query(f"min_over_time({counter}[{span}])").by("min", CLUSTER, *labels)
    return now.op(">", once(f"{counter} offset {span}", *labels).otherwise(born).otherwise(lowest))


def _rejected(limits: Holter) -> Query:
    records, snapshots = (
        Query(f"increase(holter_rejected_{what}_total[{limits.event_hold}])").by("sum", "cause").op(">", 0)
        for what in ("records", "snapshots")
    )
    return records.otherwise(snapshots)


def _unrecognised(limits: Holter) -> Query:
    words = _grown('holter_unrecognised_lines_total{kind="wording"}', limits.event_hold, "source")
    news = words.also(Query(f"holter_cluster_state offset {limits.event_hold + limits.first_read}"), CLUSTER)
    nothing = once('holter_sources{status="unrecognised"}').op(">", 0)
    nothing = nothing.unless(once('holter_sources{status="recognised"}').op(">", 0), CLUSTER)
    return live(news.otherwise(nothing.also(Query(f"holter_cluster_state offset {limits.first_read}"), CLUSTER)))


def _skewed(limits: Holter) -> Query:
    clock, log = (call("abs", f"holter_shipper_{what}_skew_seconds") for what in ("clock", "log"))
    skewed = clock.op(">", limits.clock_skew.seconds).otherwise(log.op(">", limits.log_skew.seconds))
    return live(skewed.by("max", CLUSTER, "origin"))
