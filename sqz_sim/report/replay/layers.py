"""Each layer's saving."""

from sqz_sim.engine.result import Attribution, LayerSaving, Saving
from sqz_sim.report.blocks import Cell, Table, tone_of_saving
from sqz_sim.report.numbers import count, dollars, share, tokens
from sqz_sim.report.text import name

_MEANINGS = {
    "deferred-tools": "rare tools load on first use",
    "receipts": "a repeated result becomes a reference",
    "diff-reads": "a re-read sends only what changed",
    "step-cap": "oversized results are held back",
    "stale-spans": "edited-away text is cleared",
    "compact": "history is summarised sooner",
    "trim": "old results are cleared whole",
}


def brief_table(attribution: Attribution) -> Table:
    """Each layer alone."""
    rows: list[list[str | Cell]] = [
        [name(row.layer), row.basis, *(_net_cells(row.alone) if row.alone else [""] * 3)] for row in attribution.layers
    ]
    return Table([f"Layer alone, under {name(attribution.cache)}", "Basis", "Saved", "Share", "Tokens saved"], rows, 2)


def full_table(attribution: Attribution, basis: str) -> Table:
    columns = ["Layer", "Basis", "Saved", "Share", "Tokens saved"]
    columns += ["Gross", "Re-bill", "Extra requests", "With the others"]
    rows = [_layer_row(row) for row in attribution.layers]
    if len(attribution.layers) > 1:
        overlap = None if attribution.overlap_usd is None else -attribution.overlap_usd
        title = Cell("Overlap", detail="counted by more than one layer")
        rows.append([title, "", dollars(overlap), "", tokens(-attribution.overlap_tokens), "", "", "", ""])
    rows.append(["Together", Cell(basis, "muted"), *_cells(attribution.total), ""])
    return Table(columns, rows, text_columns=2, strong_row=len(rows) - 1)


def _layer_row(row: LayerSaving) -> list[str | Cell]:
    start: list[str | Cell] = [Cell(name(row.layer), detail=_MEANINGS.get(row.layer, "")), Cell(row.basis, "muted")]
    if row.alone is None or row.left_out is None:
        return start + [""] * 7
    return [*start, *_cells(row.alone), _amount(row.left_out)]


def _cells(saving: Saving) -> list[str | Cell]:
    def with_size(usd: float | None, size: int, words: str) -> Cell:
        return Cell(dollars(usd), "" if size else "muted", detail=words if size else "")

    return [
        *_net_cells(saving),
        with_size(saving.gross_usd, saving.gross_tokens, f"{tokens(saving.gross_tokens)} tokens"),
        with_size(saving.rebill_usd, saving.rebill_tokens, f"{tokens(saving.rebill_tokens)} tokens"),
        with_size(saving.extra_requests_usd, saving.extra_requests, count(saving.extra_requests, "request")),
    ]


def _net_cells(saving: Saving) -> list[str | Cell]:
    tone = tone_of_saving(saving.net_usd)
    return [Cell(dollars(saving.net_usd), tone), Cell(share(saving.share), tone), tokens(saving.net_tokens)]


def _amount(saving: Saving) -> str:
    return f"{tokens(saving.net_tokens)} tokens" if saving.net_usd is None else dollars(saving.net_usd)


def assumptions(attribution: Attribution) -> list[str]:
    rows = attribution.layers
    common = [text for text in rows[0].assumptions if all(text in row.assumptions for row in rows)] if rows[1:] else []
    notes = [f"Every layer: {text}" for text in common]
    for row in rows:
        sentences = [text for text in row.assumptions if text not in common]
        if row.break_even_share is not None:
            sentences.append(f"It saves nothing once {share(row.break_even_share)} comes back.")
        if row.unavailable_requests:
            requests = count(row.unavailable_requests, "request")
            sentences.append(f"Unavailable on {requests}, to models whose history may not be rewritten.")
        if sentences:
            notes.append(f"{name(row.layer)}: {' '.join(sentences)}")
    return notes


def remarks(attribution: Attribution) -> list[str]:
    notes, total, gate = [], attribution.total, attribution.gate
    if total.subagents_usd:
        main, others = dollars(total.main_usd), dollars(total.subagents_usd)
        notes.append(f"The saving is {main} on main threads and {others} on subagents.")
    if gate and (gate.ran or gate.waited):
        notes.append(
            f"The pay-back gate ran {count(gate.ran, 'clearing')} and made {gate.waited:,} wait."
            + (f" Its own saving is {dollars(gate.saved_usd)}." if gate.saved_usd is not None else "")
        )
    return notes


def stable_prefix(attribution: Attribution) -> str:
    """It belongs to the cache's effect, so it stays out of the layers' table."""
    row = attribution.stable_prefix
    if row is None:
        return ""
    outcome = f"a saving of {_amount(row.alone)} ({row.basis})" if row.alone else row.basis
    return " ".join([f"`stable-prefix` counts towards the cache, not the layers: {outcome}.", *row.assumptions])
