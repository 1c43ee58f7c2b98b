"""The made-up company: its services, the ways in which they fail, and its runbooks."""

from typing import Literal, NamedTuple

Kind = Literal[
    "cpu_saturation",
    "memory_leak",
    "disk_space_exhausted",
    "db_connections_exhausted",
    "bad_deploy",
    "dns_failure",
]
Severity = Literal["P1", "P2", "P3"]

DEPENDENTS: dict[str, tuple[str, ...]] = {
    "accounts": ("checkout", "storefront", "support-desk"),
    "catalogue": ("search", "storefront"),
    "inventory": ("checkout",),
    "payments": ("checkout", "support-desk"),
    "checkout": (),
    "search": (),
    "storefront": (),
    "support-desk": (),
}

HIGH_ERROR_RATE = 8
"""In per cent."""

SEVERITY_TABLE: dict[Severity, str] = {
    "P1": "the error rate is at least 8% and other services depend on the failed one",
    "P2": "exactly one of those two holds",
    "P3": "neither holds",
}


class Symptom(NamedTuple):
    metric: str
    limit: int


SYMPTOMS: dict[Kind, Symptom] = {
    "cpu_saturation": Symptom("cpu_percent", 80),
    "memory_leak": Symptom("memory_percent", 80),
    "disk_space_exhausted": Symptom("disk_percent", 80),
    "db_connections_exhausted": Symptom("db_pool_percent", 80),
    "bad_deploy": Symptom("crashes_since_deploy", 10),
    "dns_failure": Symptom("failed_dns_lookups", 20),
}


class Procedure(NamedTuple):
    """What to do about one error signature. SERVICE stands for the failed service."""

    signature: str
    steps: tuple[str, ...]
    safety_checks: tuple[str, ...]


_CAPACITY = ("check spare capacity", "check SERVICE has two healthy replicas")
_DATA = ("check the last backup", "check no migration is running")
_CHANGE = ("check there is no change freeze", "check the owner of SERVICE is paged")

PROCEDURES: dict[Kind, tuple[Procedure, Procedure]] = {
    "cpu_saturation": (
        Procedure("WorkerQueueFull", ("add replicas to SERVICE", "watch the queue"), _CAPACITY),
        Procedure("RegexTimeout", ("block the request pattern", "restart SERVICE"), _CHANGE),
    ),
    "memory_leak": (
        Procedure("OutOfMemory", ("take a heap dump", "restart SERVICE"), _CAPACITY),
        Procedure("CacheUnbounded", ("cap the cache of SERVICE", "flush the cache"), _CHANGE),
    ),
    "disk_space_exhausted": (
        Procedure("NoSpaceLeft", ("rotate the logs of SERVICE", "grow the volume"), _DATA),
        Procedure("InodesExhausted", ("delete temporary files", "restart SERVICE"), _DATA),
    ),
    "db_connections_exhausted": (
        Procedure("PoolTimeout", ("close idle connections", "grow the pool of SERVICE"), _DATA),
        Procedure("LockWaitTimeout", ("end the blocking query", "restart SERVICE"), _DATA),
    ),
    "bad_deploy": (
        Procedure("MissingConfigKey", ("restore the last config", "redeploy SERVICE"), _CHANGE),
        Procedure("SchemaMismatch", ("halt the rollout", "roll back SERVICE"), _DATA),
    ),
    "dns_failure": (
        Procedure("NameNotFound", ("restore the DNS record", "flush DNS on SERVICE"), _CHANGE),
        Procedure("ResolverTimeout", ("switch resolver", "flush DNS on SERVICE"), _CAPACITY),
    ),
}


def for_service(lines: tuple[str, ...], service: str) -> tuple[str, ...]:
    return tuple(line.replace("SERVICE", service) for line in lines)
