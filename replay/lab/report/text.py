"""Values as a person reads them."""

from datetime import UTC, datetime, timedelta

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def show(value: object) -> str:
    match value:
        case None:
            return "\N{EN DASH}"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
        case timedelta():
            seconds = value.total_seconds()
            unit, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("s", 1))
            return f"{show(round(seconds / size, 1))} {unit}"
        case _:
            return str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float | None) -> str | None:
    """It never rounds to all or nothing."""
    if share is None:
        return None
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{100 * share:.3g}%" if share >= 0.01 else f"{share:.1%}" if share else "0%"
