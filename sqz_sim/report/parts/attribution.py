"""What the layers' saving is made of, and what it rests on."""

from sqz_sim.engine.result import Attribution, LayerSaving, Saving
from sqz_sim.report.elements import Cell, Element, Note, Row, Section, TextTable, tone_of_change
from sqz_sim.report.numbers import NOT_KNOWN, count, dollars, effect, tokens
from sqz_sim.report.text import in_brackets, label, listed, name

_KEY = (
    "A minus is a loss. Changing text that is already cached makes all that follows it be paid for again. The last "
    "column is what the bill would rise by if only that layer were taken out."
)


def parts_of_saving(attribution: Attribution) -> list[Element]:
    if attribution.total.net_usd is None:
        return []
    columns = ["Dollars saved", "By changed prompts", "Cached text paid again", "Extra requests", "In all"]
    rows: list[Row] = []
    for row in attribution.layers:
        if row.alone:
            beside = _net(row.left_out) if row.left_out else NOT_KNOWN
            rows.append([name(row.layer), *_cells(row.alone), beside])
    if sum(row.alone is not None for row in attribution.layers) > 1 and attribution.overlap_usd is not None:
        overlap = Cell("Overlap", detail="counted by more than one layer")
        rows.append([overlap, "", "", "", dollars(-attribution.overlap_usd), ""])
    total: Row = ["All together", *_cells(attribution.total), ""]
    table = TextTable([*columns, "Beside the others"], rows, total=total)
    return [Section("What each saving is made of", [table, Note(_KEY)], folded=True)]


def _cells(saving: Saving) -> list[Cell]:
    extra, gross, again = saving.extra_requests, saving.gross_tokens, saving.rebill_tokens
    return [
        Cell(dollars(saving.gross_usd), detail=f"{tokens(gross)} tokens" * bool(gross)),
        Cell(dollars(-(saving.rebill_usd or 0)), detail=f"{tokens(again)} tokens" * bool(again)),
        Cell(dollars(-(saving.extra_requests_usd or 0)), detail=count(extra, "request") * bool(extra)),
        _net(saving),
    ]


def _net(saving: Saving) -> Cell:
    low, high = saving.net_usd_range or (0, 0)
    ends = f"range: {dollars(low)} to {dollars(high)}" * (low < high)
    return Cell(dollars(saving.net_usd), tone_of_change(-(saving.net_usd or 0)), detail=ends)


def assumptions(attribution: Attribution) -> list[str]:
    rows = attribution.layers
    common = [text for text in rows[0].assumptions if all(text in row.assumptions for row in rows)] if rows[1:] else []
    notes = [f"Every layer: {text}" for text in common]
    for row in rows:
        sentences = [text for text in row.assumptions if text not in common]
        for part, saving in row.parts.items():
            moved = effect(saving.net_usd and -saving.net_usd, saving.share)
            sentences.append(f"Its part for {label(part, 40)}: {moved}, with {tokens(saving.net_tokens)} fewer tokens.")
        if row.unavailable_requests:
            requests = count(row.unavailable_requests, "request")
            sentences.append(f"Unavailable on {requests}, where {listed(row.unavailable_reasons)}.")
        if sentences:
            notes.append(f"{name(row.layer)}: {' '.join(sentences)}")
    return notes


def remarks(attribution: Attribution) -> list[str]:
    notes, total, gate = [], attribution.total, attribution.gate
    if total.subagents_usd:
        notes.append(f"Of the saving, {dollars(total.subagents_usd)} is on subagents: helpers that the agent started.")
    if gate and (gate.ran or gate.waited):
        worth = "" if gate.saved_usd is None else f" Waiting {effect(-gate.saved_usd).replace('no', 'makes no')}."
        waited = f"It was put off {count(gate.waited, 'time')}, since it would not yet have paid."
        notes.append(f"Clearing old text ran {count(gate.ran, 'time')}. {waited}{worth}")
    return notes + [cache_layer(row) for row in attribution.cache_layers]


def cache_layer(row: LayerSaving) -> str:
    outcome = row.basis if row.alone is None else f"{effect(row.alone.net_usd and -row.alone.net_usd)} ({row.basis})"
    about = f"{name(row.layer)}{in_brackets(row.summary)}"
    return " ".join([f"{about} counts towards the cache's saving and not the layers': {outcome}.", *row.assumptions])
