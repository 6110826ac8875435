"""Writes a command's documents: all of them whole or none, and never over an input, a transcript or a store."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from sqz_sim.core.errors import InputError

STANDARD_OUTPUT = "-"


@dataclass
class Forms:
    """The options of every command that writes a report, but for `--html`, whose default differs."""

    no_html: Annotated[bool, Option("--no-html", help="Write no HTML report.")] = False
    json: Annotated[str | None, Option("--json", metavar="FILE|-", help="Write the result as JSON.")] = None
    markdown: Annotated[str | None, Option(metavar="FILE|-", help="Write a summary for a pull-request comment.")] = None

    def targets(self, html: str | None) -> dict[str, str | None]:
        return {"html": None if self.no_html else html, "json": self.json, "markdown": self.markdown}


class OutputFiles:
    """`targets` maps each form, such as `html`, to a file, `-` or None."""

    def __init__(self, targets: Mapping[str, str | None]) -> None:
        self._printed = [form for form, target in targets.items() if target == STANDARD_OUTPUT]
        self._files = {form: Path(target) for form, target in targets.items() if target and target != STANDARD_OUTPUT}
        if len(self._printed) > 1:
            raise InputError("Only one document can go to standard output. Give the others a file.")
        if len({os.path.realpath(path) for path in self._files.values()}) < len(self._files):
            raise InputError("Two outputs name the same file. Give each its own.")
        for form, target in targets.items():
            if target == "":
                raise InputError(f"The name of the {form} file is empty. Give a file, or `-` for standard output.")
        for path in self._files.values():
            _check_target(path)

    def protect(self, inputs: Iterable[Path | str | None]) -> None:
        """Refuse an output that is one of these files, by any name or link."""
        existing = {identity: path for path in self._files.values() if (identity := _identity(path))}
        for source in inputs if existing else ():
            if source and (identity := _identity(source)) and (path := existing.get(identity)):
                raise InputError(f"{path}: this is an input, and would be overwritten. Choose another output file.")

    def prepare(self) -> None:
        """Load the writers ahead of time."""
        from sqz_sim.report import terminal  # noqa: F401

        if "html" in (*self._files, *self._printed):
            from sqz_sim.report.page import template

            template()

    def write(self, value: object, **other_forms: str) -> None:
        """The `terminal` form is shown unless another takes its place."""
        from sqz_sim.report import encoded

        def render(form: str) -> bytes:
            return other_forms[form].encode() if form in other_forms else encoded(value, form)

        shown = render(self._printed[0] if self._printed else "terminal")
        self._save({path: render(form) for form, path in self._files.items()})
        if self._printed and sys.stdout:
            # A pipe that closes half-way gives a short write first, and an error only on the next.
            rest = memoryview(shown)
            while rest:
                rest = rest[sys.stdout.buffer.write(rest) :]
        else:
            print(shown.decode(), end="")
        for form, path in self._files.items():
            label = "Report" if form == "html" else f"Wrote {form}"
            print(
                f"{label}: {os.fsencode(path).decode(errors='replace')}",
                file=sys.stderr if self._printed else sys.stdout,
            )

    def _save(self, documents: dict[Path, bytes]) -> None:
        drafts: dict[Path, Path] = {}
        try:
            for path, data in documents.items():
                if path.exists() and not path.is_file():
                    # A device or a pipe, such as /dev/null, must be written to and not replaced.
                    path.write_bytes(data)
                    continue
                target = Path(os.path.realpath(path))
                target.parent.mkdir(parents=True, exist_ok=True)
                drafts[target] = target.with_name(f".squeezy-{os.getpid()}-{len(drafts)}.tmp")
                drafts[target].write_bytes(data)
                if target.exists():
                    shutil.copymode(target, drafts[target])
            for path, draft in drafts.items():
                draft.replace(path)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}. Choose another output file.") from None
        finally:
            for draft in drafts.values():
                with contextlib.suppress(OSError):
                    draft.unlink()


def _check_target(path: Path) -> None:
    """Before any reading, which can take a while."""
    from sqz_sim.readers.recognition import is_transcript
    from sqz_sim.store.layout import belongs_to_a_store

    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path}: is a folder. Give the name of a file to write.")
    if is_transcript(path):
        raise InputError(f"{path}: this is an input or another transcript, so it is kept. Choose another output file.")
    if belongs_to_a_store(path):
        raise InputError(f"{path}: this belongs to a store, so it is kept. Choose another output file.")
    nearest = next(folder for folder in path.absolute().parents if os.path.exists(folder))  # noqa: PTH110
    if not nearest.is_dir():
        raise InputError(f"{path}: cannot be written: {nearest.name} is not a folder. Choose another output file.")


def _identity(path: Path | str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino
