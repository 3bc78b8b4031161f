"""Prometheus metrics. Requests are this process's own; jobs and workers are the whole deployment's."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from typing import get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from service.api.tasks.lanes import Lanes
from service.api.tasks.prediction_output import RowCounts
from service.errors import Unavailable
from service.jobs.job import Status
from service.store import sql
from service.store.records import MODEL_PREFIX
from service.store.store import Store

_BUCKETS = (0.001, 0.005, 0.02, 0.1, 0.5, 2, 10, 60)
_START_OF_AN_ID = f"{MODEL_PREFIX}_"


class Monitoring:
    def __init__(self, store: Store, lanes: Lanes) -> None:
        self._store = store
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        seconds = Histogram(
            "shrinkage_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.request_seconds = cache(seconds.labels)
        in_lane = Gauge("shrinkage_lane_requests", "Requests running or waiting.", ["lane"], registry=self.registry)
        for lane in lanes.all:
            in_lane.labels(lane.name).set_function(partial(getattr, lane, "requests"))
        # By their labels. Only the event loop adds to them, so they need not cost each prediction a lock.
        self._predicted_rows: dict[str, int] = defaultdict(int)
        self._flagged_rows: dict[tuple[str, str], int] = defaultdict(int)
        self.registry.register(self)

    def count_rows(self, name: str, counts: RowCounts) -> None:
        """`name` has led to a model. Ids share one series, since every job makes another."""
        alias = "" if name.startswith(_START_OF_AN_ID) else name
        predicted, flagged = counts
        self._predicted_rows[alias] += predicted
        for code in flagged:
            self._flagged_rows[alias, code] += flagged[code]

    def collect(self) -> Iterator[Metric]:
        predicted = CounterMetricFamily("shrinkage_predicted_rows", "Rows predicted.", labels=["alias"])
        for alias, rows in self._predicted_rows.copy().items():
            predicted.add_metric([alias], rows)
        flagged = CounterMetricFamily("shrinkage_flagged_rows", "Rows with a warning.", labels=["alias", "code"])
        for labels, rows in self._flagged_rows.copy().items():
            flagged.add_metric(labels, rows)
        yield from (predicted, flagged, *self._of_the_deployment())

    def _of_the_deployment(self) -> Iterator[GaugeMetricFamily]:
        gauges = []
        with suppress(Unavailable), self._store.transaction() as connection:
            status = sql.jobs.c.status
            counts = dict(connection.execute(sa.select(status, sa.func.count()).group_by(status)).all())
            gauges.append(GaugeMetricFamily("shrinkage_jobs", "Jobs in each status.", labels=["status"]))
            for name in get_args(Status):
                gauges[0].add_metric([name], counts.get(name, 0))
            oldest = connection.scalar(sa.select(sa.func.min(sql.jobs.c.created_at)).where(status == "queued"))
            waited = (datetime.now(UTC) - datetime.fromisoformat(oldest)).total_seconds() if oldest else 0
            gauges.append(GaugeMetricFamily("shrinkage_queue_seconds", "The age of the oldest queued job.", waited))
            for table in (sql.datasets, sql.models, sql.workers):
                count = connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
                gauges.append(GaugeMetricFamily(f"shrinkage_{table.name}", f"The number of {table.name}.", count))
        yield GaugeMetricFamily("shrinkage_database_up", "1 if the database answers.", float(bool(gauges)))
        yield from gauges
