"""What every form says where some of the work is replayed on another model."""

from sqz_sim.engine.result import ModelChange
from sqz_sim.report.elements import Card, tone_of_change
from sqz_sim.report.numbers import count, effect, share
from sqz_sim.report.text import listed, name

_ROLES = {"main": "main threads", "subagents": "subagents", "summaries": "summaries"}


def model_cards(change: ModelChange | None, side: str = "") -> list[Card]:
    if change is None:
        return []
    saved = change.saved_usd or 0
    moves = (f"{_ROLES[key.rpartition('.')[2]]} on {name(model)}" for key, model in change.models.items())
    sentence = f"{side or 'This replay'} has {listed(list(dict.fromkeys(moves)))}. {caveat(change)}"
    return [Card("Other models", effect(-saved), sentence, tone_of_change(-saved), tag="estimate")]


def caveat(change: ModelChange) -> str:
    if not change.requests:
        return "No request of these logs is moved."
    sentences = ["Quality was not measured."]
    if more := change.erased_by_requests:
        sentences.append(
            f"{count(more, 'more request')} ({share(more / change.requests)} more) would erase the saving."
        )
    if change.oversize_requests:
        sentences.append(f"{count(change.oversize_requests, 'prompt')} would not fit that model's context window.")
    return " ".join(sentences)
