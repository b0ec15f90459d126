"""The daemon's Prometheus counters. No label may hold an address, a subject or anything else from mail."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()

VERDICTS = Counter("nbfilterd_verdicts", "Messages judged", ["door", "verdict", "reason"], registry=REGISTRY)
LESSONS = Counter("nbfilterd_lessons", "Lessons learned", ["label", "origin"], registry=REGISTRY)
CORRECTIONS = Counter(
    "nbfilterd_corrections", "Verdicts that users corrected, such as ham_judged_spam", ["kind"], registry=REGISTRY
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
