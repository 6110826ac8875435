"""Trajectories in the Agent Trajectory Interchange Format: one JSON document, whichever agent ran."""

import re
from pathlib import Path

from sqz_sim.core.errors import InputError
from sqz_sim.readers.atif.steps import TrajectorySteps
from sqz_sim.readers.atif.trajectory import Trajectory
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step, Total
from sqz_sim.trace.schema import Recorder

NAME = "atif"

_MARK = re.compile(rb'"schema_version"\s*:\s*"ATIF-v')


def recognises(head: bytes) -> bool:
    return _MARK.search(head) is not None


def read(source: Source) -> list[Step | Total]:
    """The file's trajectory, then those that it embeds or names: its subagents' and its continuation."""
    root, folder = source.document(Trajectory), source.path.resolve().parent
    pending, opened = [(root, False)], {source.path.resolve()}
    steps: list[Step] = []
    main_line: list[TrajectorySteps] = []
    for trajectory, is_subagent in pending:
        maker = TrajectorySteps(trajectory, source, root.session_id or "", is_subagent)
        embedded = trajectory.subagent_trajectories or []
        pending += [(inner, True) for inner in embedded]
        names = {inner.trajectory_id or inner.session_id for inner in embedded}
        wanted = [(ref.trajectory_path, True) for ref in maker.references if ref.name not in names]
        if trajectory.continued_trajectory_ref:
            wanted.append((trajectory.continued_trajectory_ref, is_subagent))
        source.refers_to_others |= any(name for name, _ in wanted)
        missing = 0
        for name, of_subagent in wanted:
            try:
                pending += [(found, of_subagent) for found in _open(folder, name, opened)]
            except (OSError, ValueError, InputError):
                missing += 1
        steps += maker.steps(missing)
        main_line += [] if is_subagent else [maker]
    # The total of a continuation that is read alone may count the files before it.
    if not steps or main_line[0].has_copied_context:
        return [*steps]
    # Session ids are reused between trials, so the first request names the run.
    return [*steps, *(maker.total(steps[0].key, steps[-1].time_ms) for maker in main_line)]


def _open(folder: Path, name: str | None, opened: set[Path]) -> list[Trajectory]:
    """A log's own text never leads outside its folder."""
    path = (folder / (name or "")).resolve()
    if path in opened:
        return []
    if not (path.is_relative_to(folder) and path.is_file()):
        raise FileNotFoundError
    opened.add(path)
    return [Source(path).document(Trajectory)]


READER = Reader(name=NAME, recognises=recognises, read=read, recorder=Recorder.CONVERTER)
