"""The dates that users type."""

import re
from datetime import date, datetime, timedelta

from sqz_sim.core.errors import InputError


def moment(option: str, given: date | str | None, days_on: int) -> datetime | None:
    """Local time unless it names a zone. A whole day starts at its midnight and ends at the next."""
    if given is None or isinstance(given, datetime):
        return given
    text = str(given)
    word = {"today": "0d", "yesterday": "1d"}.get(text.strip().lower(), text.strip())
    try:
        if days_ago := re.fullmatch(r"(\d+)d", word):
            word = (datetime.now() - timedelta(days=int(days_ago[1]))).date().isoformat()
        day_with_zone = re.fullmatch(r"(\d{4}-\d\d-\d\d)(Z|[+-]\d\d:?\d\d)", word)
        moment = datetime.fromisoformat("T00:00".join(day_with_zone.groups()) if day_with_zone else word)
        return (moment + timedelta(days=days_on if day_with_zone or len(word) <= len("2027-01-02") else 0)).astimezone()
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{option} {text}: not a date. Write it as 2027-01-02 or 2027-01-02T09:30+01:00.") from None
