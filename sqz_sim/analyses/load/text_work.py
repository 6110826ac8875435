"""What has to be worked out while the logs' text is at hand: needs, and the outputs of text transforms."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sqz_sim.core.errors import InputError
from sqz_sim.core.plugins import Given, Program
from sqz_sim.core.programs import Sharing
from sqz_sim.core.settings import Settings
from sqz_sim.core.workers import Workers
from sqz_sim.layers.removable import removable_under, searched_by
from sqz_sim.layers.sections import enabled_layers
from sqz_sim.layers.transform import Transform, stacks_of
from sqz_sim.layers.transforming import Transforming
from sqz_sim.trace import Trace
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.needs.table import Removable, add_needs, every_result
from sqz_sim.trace.trace import Stages
from sqz_sim.trace.transformed import differences

if TYPE_CHECKING:
    from sqz_sim.engine.config import SettingsLike


class TextWork(NamedTuple):
    removable: Removable = every_result
    stacks: Mapping[Stages, Sequence[Transform]] = {}
    sharing: Sharing = Sharing()

    @classmethod
    def of(cls, only_for: "Iterable[SettingsLike] | None") -> "TextWork":
        if only_for is None:
            return cls()
        from sqz_sim.engine.config import as_settings, for_each_agent

        settings = [each if isinstance(each, Settings) else as_settings(each) for each in only_for]
        if any(each.agents for each in settings):
            settings = [own for each in settings for own in for_each_agent(each)]
        stacks = {stages: stack for each in settings for stages, stack in stacks_of(enabled_layers(each)).items()}
        return cls(removable_under(settings), stacks)

    def covers(self, other: "TextWork") -> bool:
        searched, wanted = searched_by(self.removable), searched_by(other.removable)
        has_needs = searched is None or (wanted is not None and {*wanted} <= {*searched})
        return has_needs and other.stacks.keys() <= self.stacks.keys()

    def done_on(self, trace: Trace, items: Sequence[Item], paths: Sequence[Path]) -> Trace:
        outputs = {}
        if self.stacks:
            transforming = Transforming(trace, items, paths, self.sharing)
            for stages, stack in self.stacks.items():
                trace.transformed[stages] = differences(trace, items, transforming.stages(stack))
                outputs[stages] = transforming.outputs(stack)
        add_needs(trace, items, self.removable, outputs)
        return trace

    def refuse_stores(self, stores: Sequence[Path]) -> None:
        if stores and self.stacks:
            name = next(iter(self.stacks.values()))[0].name
            raise InputError(
                f"{stores[0]}: a store has no text, so the text transform `{name}` cannot run on it. Give the logs."
            )

    @contextmanager
    def spread(self, batches: int, workers: Workers) -> Iterator[tuple["TextWork", Workers]]:
        """Itself for so many batches, and who reads them. A notebook's function cannot be sent to a process."""
        kinds = {type(layer.code) for stack in self.stacks.values() for layer in stack}
        readers = Workers(1) if Given in kinds and not workers.remote else workers
        threads = workers.count // min(readers.count, max(batches, 1))
        if Program in kinds and batches > 1 and not workers.remote:
            # Only its owner can open it. A worker may still be writing there when another has failed.
            with tempfile.TemporaryDirectory(prefix="squeezy-sim-", ignore_cleanup_errors=True) as folder:
                yield self._replace(sharing=Sharing(threads, Path(folder))), readers
        else:
            yield self._replace(sharing=Sharing(threads)), readers
