"""Which model and host to bill, where a log names several."""

from sqz_sim.core.serving import variant_of


def answering_model(asked: str | None, answered: str | None) -> str | None:
    """A reply often leaves out what the request put around the same name and the price depends on, such as `:free`."""
    before, same, after = (asked or "").rpartition(answered) if answered else ("", "", "")
    is_same_model = same and before[-1:] in ("", "/", ".") and (after[:1] in ("", ":", "@") or after == "-free")
    return asked if is_same_model or not answered else answered


def host_prefix(model: str | None) -> str:
    """LiteLLM and Harbor write a model as `provider/name`."""
    return model.partition("/")[0] if model and "/" in model else ""


def first_known_host(*names: str | None) -> str | None:
    return next((name for name in names if variant_of(name)), None)
