"""The daemon's Prometheus counters. No label may hold an address, a subject or anything else from mail."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.registry import Collector

REGISTRY = CollectorRegistry()

VERDICTS = Counter("nbfilterd_verdicts", "Messages judged", ["door", "verdict", "reason"], registry=REGISTRY)
LESSONS = Counter("nbfilterd_lessons", "Lessons learned", ["label", "origin"], registry=REGISTRY)
CORRECTIONS = Counter(
    "nbfilterd_corrections", "Verdicts that users corrected, such as ham_judged_spam", ["kind"], registry=REGISTRY
)
WAVES = Counter("nbfilterd_waves", "Waves that this daemon has acted on", registry=REGISTRY)
MOVED_LATER = Counter(
    "nbfilterd_moved_later", "Unread mail moved after its delivery: wave, spam or ham", ["cause"], registry=REGISTRY
)
SCORING_SECONDS = Histogram(
    "nbfilterd_scoring_seconds",
    "Time from a whole message to its verdict",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5),
    registry=REGISTRY,
)
ERRORS = Counter("nbfilterd_errors", "Our own failures", ["part"], registry=REGISTRY)
IMAP_ACCOUNTS = Gauge("nbfilterd_imap_accounts", "IMAP accounts in each state", ["state"], registry=REGISTRY)
STORE_BYTES = Gauge("nbfilterd_store_bytes", "Size of the store", registry=REGISTRY)

Counts = dict[tuple[str, str, tuple[tuple[str, str], ...]], float]
"""The values of counters and histograms, by family, sample name and labels."""

_of_other_processes: Counts = {}


def counts() -> Counts:
    return {
        (family.name, sample.name, tuple(sample.labels.items())): sample.value
        for family in REGISTRY.collect()
        for sample in family.samples
        if family.type != "gauge" and not sample.name.endswith("_created")
    }


def rise(before: Counts, after: Counts) -> Counts:
    return {key: value - before.get(key, 0) for key, value in after.items() if value != before.get(key)}


def add(more: Counts) -> None:
    """Take on what another process has counted."""
    for key, value in more.items():
        _of_other_processes[key] = _of_other_processes.get(key, 0) + value


def total(counter: Counter) -> float:
    """Over all labels and processes."""
    (family,) = _Together(counter).collect()
    return sum(sample.value for sample in family.samples if sample.name.endswith("_total"))


def text() -> bytes:
    return generate_latest(_Together(REGISTRY))


class _Together(Collector):
    """This process's metrics, with the others' counts added."""

    def __init__(self, own: Collector) -> None:
        self._own = own

    def collect(self) -> Iterator[Metric]:
        for family in self._own.collect():
            more = {key[1:]: value for key, value in _of_other_processes.items() if key[0] == family.name}
            family.samples = [
                each._replace(value=each.value + more.pop((each.name, tuple(each.labels.items())), 0))
                for each in family.samples
            ]
            for (name, labels), value in more.items():
                family.add_sample(name, dict(labels), value)
            yield family
