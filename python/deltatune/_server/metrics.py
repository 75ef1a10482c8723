"""What /metrics reports to Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from .._scheduler import Scheduler

_GAUGES = {
    "running": ("requests_running", "Requests in the batch"),
    "waiting": ("requests_waiting", "Requests that wait for a place or for memory"),
    "memory_in_use": ("cache_bytes", "KV pages and recurrent states, running or cached"),
    "tokens_in_prefix_cache": ("prefix_cache_tokens", "Tokens in the prefix cache"),
    "token_capacity": ("capacity_tokens", "Tokens that fit in memory"),
    "experts_on_card": ("experts_on_card", "Experts that the card holds, or has room to cache"),
}
_COUNTERS = {
    "prompt_tokens": "Tokens of prompts",
    "cached_tokens": "Tokens of prompts that came from the prefix cache",
    "generated_tokens": "Tokens generated",
    "preemptions": "Requests put back for lack of memory",
    "passes": "Passes through the model after prompts, counted once for each request that they serve",
    "drafts_proposed": "Draft tokens that were verified",
    "drafts_accepted": "Draft tokens that were right",
    "expert_hits": "Experts that a layer found in the card's cache",
    "expert_misses": "Experts that a layer had to copy from host memory",
}
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        registry = self.registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "deltatune_http_requests",
            "POST requests; 499 is a hang-up",
            ["path", "status"],
            registry=registry,
        )
        self.first_token = Histogram(
            "deltatune_time_to_first_token_seconds",
            "From a request to its first token",
            buckets=_SECONDS,
            registry=registry,
        )
        self.duration = Histogram(
            "deltatune_request_seconds",
            "From a request to its last token",
            buckets=_SECONDS,
            registry=registry,
        )

    def collect(self) -> Iterator[Metric]:
        statistics = self._scheduler.statistics()
        for field, (name, meaning) in _GAUGES.items():
            yield GaugeMetricFamily(f"deltatune_{name}", meaning, getattr(statistics, field))
        for field, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"deltatune_{field}", meaning, getattr(statistics, field))
