"""`replay`: checks what is asked for, and runs it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqz_sim.analyses.load.transcripts import Paths, Transcripts, loaded
from sqz_sim.analyses.recall import recalled_or
from sqz_sim.cache.own_policy import mode_names
from sqz_sim.cache.policies import Policy
from sqz_sim.core.datafiles import PathLike, require_one_of
from sqz_sim.core.errors import InputError
from sqz_sim.core.plugins import is_reference
from sqz_sim.core.settings import DEFAULT_MODES, MODES, Settings
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike, as_settings, laid_over, with_layers
from sqz_sim.engine.job import BLOCK_KEYS, GROUP_KEYS, Job
from sqz_sim.engine.other_models import named_models
from sqz_sim.engine.result import Result
from sqz_sim.layers.base import Layer
from sqz_sim.layers.sections import cache_effect_layers, enabled_layers
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.pricing.tables import RECORDED, PriceTable, is_table_file, named_table
from sqz_sim.store.memory import recalled
from sqz_sim.trace.selection import Selection

if TYPE_CHECKING:
    from sqz_sim.engine.driver import Driver


def replay(
    transcripts: Transcripts | Paths = None,
    *,
    cache: Iterable[str | Policy] | Policy | None = None,
    layers: Iterable[str | Layer] | Layer | None = None,
    prices: Iterable[PathLike] | PathLike | None = None,
    settings: SettingsLike = None,
    select: Selection | None = None,
    model: str | None = None,
    by: Iterable[str] | None = None,
    detail: bool = True,
    show_paths: bool = False,
    workers: Workers | int | None = None,
) -> Result:
    """Replay transcripts under each cache mode and price table, with and without each layer.

    `cache`, `layers`, `prices` and `by` take the command's names, and the first two also take objects of your own.
    Without `detail`, each mode is replayed only with no layers and with all, which is several times as fast.
    """
    job = job_of(as_settings(settings, layers), _listed(cache), by, detail)
    names = _listed(prices) or job.settings.prices.tables or own_prices().default_tables
    with using(workers) as pool:
        transcripts = loaded(transcripts, model, show_paths=show_paths, only_for=[job.settings], workers=pool)
        work = partial(_replayed, job, transcripts, select, names, pool)
        return recalled_or(work, job, transcripts, select, list(map(str, names)))


def _replayed(
    job: Job, transcripts: Transcripts, select: Selection | None, prices: Sequence[PathLike], workers: Workers
) -> Result:
    driver = driver_for(transcripts, select, workers, needs_requests=False)
    from sqz_sim.engine.ranges import Ranges
    from sqz_sim.engine.summary import results_of

    return results_of([replace(job, tables=price_tables(driver, prices))], Ranges(driver))[0]


def price_tables(driver: "Driver", prices: Sequence[PathLike]) -> list[PriceTable]:
    """The `recorded` table is always there, since the recorded bill and the back-test need it."""
    names = [name for name in dict.fromkeys(map(str, prices)) if name != RECORDED]
    others = [recalled(None if is_table_file(name) else driver.remembered, named_table, name) for name in names]
    if len({table.name for table in others}) < len(others):
        raise InputError("Two price tables have the same name. Give each file its own `name`.")
    return [driver.recorded, *others]


def one_table(prices: PathLike) -> str:
    """For a command that prices everything under one table. It is checked now, before any log is read."""
    if "," in (name := str(prices)) and not Path(name).exists():
        raise InputError("This takes one price table. For several, run it for each, or sweep with `--set prices=A,B`.")
    if name != RECORDED:
        named_table(name)
    return name


def driver_for(
    transcripts: Transcripts, select: Selection | None, workers: Workers, needs_requests: bool = True
) -> "Driver":
    """The engine is imported only now, since it brings polars, after which no process can be forked."""
    if len(transcripts.shards) > 1:
        workers.warm_up("sqz_sim.engine.dealing", "pyarrow")
    from sqz_sim.engine.driver import Driver

    index = transcripts.index(select, needs_requests=needs_requests)
    shards = [shard.handle for shard in transcripts.shards]
    return Driver(shards, index, transcripts.inputs, workers, transcripts.remembered)


def check_request(
    settings: Settings, cache: str | None, layers: str | None, prices: str | None, by: Iterable[str] | None
) -> Settings:
    """Refuses what `replay` would, without waiting for the transcripts. Gives the settings with those layers."""
    job = job_of(with_layers(settings, layers), _listed(cache), by, detail=True)
    for name in _listed(prices) or settings.prices.tables or ():
        if name != RECORDED:
            named_table(name)
    return job.settings


def _listed(value: object) -> list[Any] | None:
    """A plain string is a comma-separated list, as on the command line."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return None if value is None else list(value) if isinstance(value, Iterable) else [value]


def with_modes(settings: Settings, modes: Sequence[str | Policy]) -> tuple[Settings, list[str | Policy]]:
    """Checks the names. A `file.py:Name` becomes the settings' policy, and goes by its name from here on."""
    references = [mode for mode in modes if is_reference(mode)]
    if len(references) > 1:
        raise InputError("--cache takes one policy of your own. Judge two with `compare --base --head`.")
    if references:
        settings = laid_over(settings, {"cache": {"policy": references[0]}})
    named = [settings.cache.mode if is_reference(mode) else mode for mode in modes]
    for mode in named:
        if isinstance(mode, str):
            require_one_of("cache mode", mode, mode_names(settings.cache.policy))
    return settings, named


def job_of(
    settings: Settings,
    cache: Sequence[str | Policy] | None,
    by: Iterable[str] | None,
    detail: bool,
) -> Job:
    keys = [require_one_of("key to group by", key, GROUP_KEYS) for key in _listed(by) or ()]
    if set(keys) & set(BLOCK_KEYS) and named_models(settings):
        raise InputError("Work on another model is not split among blocks. Drop `[models]`, or group by another key.")
    settings, wanted = with_modes(settings, cache or (*DEFAULT_MODES, settings.cache.mode))
    for mode in wanted:
        if isinstance(mode, str):
            continue
        if not isinstance(mode, Policy):
            raise InputError(f"{mode!r} is not a cache mode. Give a name, or an instance of a subclass of `Policy`.")
        if not isinstance(getattr(mode, "name", None), str):
            raise InputError(f'`{type(mode).__name__}` has no name. Put `name = "my-mode"` in its class.')
    own = [mode for mode in wanted if isinstance(mode, Policy)]
    policies = {policy.name: policy for policy in own}
    if len(policies) < len(own):
        raise InputError("Two policies have the same name. Give each its own.")
    if taken := sorted(policies.keys() & {RECORDED, *MODES}):
        raise InputError(f"The mode name `{taken[0]}` is taken. Give your policy another.")
    modes = list(dict.fromkeys(mode if isinstance(mode, str) else mode.name for mode in wanted))
    headline = settings.cache.mode if settings.cache.mode in modes else modes[-1]
    return Job(
        settings=settings,
        mode=headline,
        modes=modes,
        layers=enabled_layers(settings),
        cache_layers=cache_effect_layers(settings),
        tables=[],
        policies=policies,
        by=tuple(dict.fromkeys(keys)),
        detail=detail,
    )
