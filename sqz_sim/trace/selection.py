"""Which requests are asked for."""

from datetime import date
from typing import TYPE_CHECKING

from sqz_sim.core.dates import moment
from sqz_sim.core.errors import InputError
from sqz_sim.trace.trace import digest

if TYPE_CHECKING:
    import polars as pl


class Selection:
    """Requests outside it are not billed, but still count as context."""

    def __init__(
        self,
        session: str | None = None,
        branch: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
    ) -> None:
        """`session` is an id or the start of one. `until` takes in a whole day, and stops short of a time."""
        self.session, self.branch = session, branch
        self.since, self.until = moment("--since", since, days_on=0), moment("--until", until, days_on=1)
        if self.since and self.until and self.since.timestamp() >= self.until.timestamp():
            raise InputError(f"--since {since} is not before --until {until}. Swap them.")
        if session == "":
            raise InputError("--session is empty. Give a session's id, or its start.")

    def described(self) -> dict[str, str]:
        """For a report, so a branch goes by its digest."""
        times = {"since": self.since, "until": self.until}
        given = {"session": self.session, "branch": self.branch and f"{digest(self.branch):016x}"[:8]}
        given |= {key: time.astimezone().strftime("%Y-%m-%d %H:%M") for key, time in times.items() if time}
        return {key: value for key, value in given.items() if value}

    def matches(self, names: dict[int, str]) -> "pl.Expr":
        """Over requests with their threads' columns. `names` has the sessions' ids."""
        import polars as pl

        matches, time_ms = pl.lit(True), pl.col("time_ms")
        if self.session is not None:
            sessions = [label for label, name in names.items() if name.startswith(self.session)]
            matches &= pl.col("session").is_in(pl.lit(sessions, pl.List(pl.UInt64)))
        if self.branch is not None:
            matches &= pl.col("branch") == pl.lit(digest(self.branch), pl.UInt64)
        if self.since:
            matches &= time_ms >= self.since.timestamp() * 1000
        if self.until:
            matches &= time_ms.is_between(0, self.until.timestamp() * 1000, closed="none")
        return matches
