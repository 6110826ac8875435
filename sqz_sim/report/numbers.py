"""The one way that each kind of figure is written. `assets/tables.js` does the same for what the page draws itself."""

from datetime import datetime

UNPRICED = "unpriced"
NOT_KNOWN = "n/a"


def dollars(usd: float | None, *, signed: bool = False) -> str:
    """In cents, but with two significant digits below ten cents, so that a small sum never reads as nothing."""
    if usd is None:
        return UNPRICED
    size = abs(usd)
    places = 2 if size >= 0.0995 or not size else 3 if size >= 0.00995 else 4
    digits = "<$0.0001" if 0 < size < 0.00005 else f"${size:,.{places}f}"
    return _sign(usd, signed) + digits


def share(fraction: float | None, *, signed: bool = False) -> str:
    if fraction is None:
        return NOT_KNOWN
    size = abs(fraction)
    if 0 < size < 0.00005:
        return "<0.01%"
    return _sign(fraction, signed) + (f"{size:.2%}" if 0 < size < 0.00095 else f"{size:,.1%}")


def change(usd: float | None, fraction: float | None) -> str:
    """Such as `+$1.20 (+4.0%)`."""
    if usd is None:
        return NOT_KNOWN
    return dollars(usd, signed=True) + ("" if fraction is None else f" ({share(fraction, signed=True)})")


def effect(change: float | None, fraction: float | None = None) -> str:
    """A change in the bill, in words that need no key to the sign: `saves $1.20 (4.0%)`."""
    if not change:
        return NOT_KNOWN if change is None else "no change"
    size = dollars(abs(change)) + ("" if fraction is None else f" ({share(abs(fraction))})")
    return f"{'saves' if change < 0 else 'adds'} {size}"


def tokens(number: float | None, *, signed: bool = False) -> str:
    """Exact below 100,000, then such as `412k`, `7.31M` or `1.20B`."""
    if number is None:
        return NOT_KNOWN
    size = abs(number)
    if size < 100_000:
        digits = f"{size:,.0f}"
    elif size < 999_500:
        digits = f"{size / 1e3:.0f}k"
    else:
        digits = f"{size / 1e6:.2f}M" if size < 999_995_000 else f"{size / 1e9:,.2f}B"
    return _sign(number, signed) + digits


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    for unit, size, below in (("s", 1, 60), ("min", 60, 3600), ("h", 3600, 2 * 86400)):
        if seconds < below:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds / 86400:,.0f} days"


def local_time(iso: str | None) -> str:
    """To the minute, in the zone that `--since` and `--until` use."""
    try:
        return datetime.fromisoformat(iso).astimezone().strftime("%Y-%m-%d %H:%M") if iso else NOT_KNOWN
    except (ValueError, OverflowError, OSError):
        return NOT_KNOWN


def period(start: str | None, end: str | None) -> str:
    """The local days, or nothing if the logs have no times."""
    return " to ".join(dict.fromkeys(local_time(time).partition(" ")[0] for time in (start, end) if time))


def _sign(number: float, signed: bool) -> str:
    return "-" if number < 0 else "+" if signed and number > 0 else ""
