"""What a logged model id says: the maker's own name for the model, and often its host and tier too."""

import re

from sqz_sim.core.serving import LOCAL, Serving, known_host

_CLOUD_PREFIX = r"^(?:(?:[a-z-]+\.)?(?:anthropic|openai)(?:\.|--)|databricks-|antigravity-)"
_SUFFIXES = r"(?:\[\w+\]|@(?:default|latest)|:(?:batch|exacto|floor|nitro|online|thinking)|[-:]free)+$"
_TIER_SUFFIX = r"^((?:claude|gpt-\d).*)[-:](fast|ultrafast|flex|batch)$"
_FILE_OR_SIZE_TAG = r"gguf|:e?\d+(\.\d+)?b\b"
_ONLY_HOSTED = r"^(claude|gemini|grok|gpt-\d|o\d|codex)|[-:]cloud$"


def spelled_id(model: str) -> str:
    """As its host lists it, without the options that a client adds."""
    return re.sub(_SUFFIXES, "", model.strip().lower())


def plain_id(model: str) -> str:
    """The maker's own id, without a gateway's route, a cloud's prefix and version, or a tier."""
    name = re.sub(_CLOUD_PREFIX, "", spelled_id(model).rpartition("/")[2])
    name = re.sub(r"-v\d+(:\d+)?$", "", name) if name.startswith(("claude", "gpt")) else name
    name = re.sub(_TIER_SUFFIX, r"\1", name).replace("@", "-")
    if name.startswith("claude"):
        name = re.sub(r"^claude-([4-9](?:-\d)?)-([a-z]+)", r"claude-\2-\1", name.replace(".", "-"))
    return name


def is_same_model(one: str, other: str) -> bool:
    """Whatever the host, and with or without a release date."""
    return len({re.sub(r"-\d{4}-?\d\d-?\d\d$", "", plain_id(model)) for model in (one, other)}) == 1


def matches(pattern: str, model: str) -> bool:
    """The `match` of the data files: a regular expression over the plain id, with dots written as dashes."""
    return bool(re.search(pattern, plain_id(model).replace(".", "-")))


def is_free(model: str, serving: Serving) -> bool:
    named_free = re.search(r"[-:]free(\[\w+\])?$", model.strip().lower())
    return serving.host == LOCAL or serving.billed == "no" or bool(named_free)


def serving_of(model: str, variant: str = "") -> Serving:
    """What the log says of the host and tier, and where it is silent, what the id says."""
    serving, spelled, plain = Serving.of(variant), model.strip().lower(), plain_id(model)
    route, _, last = spelled.rpartition("/")
    if re.match(r"([a-z-]+\.)?(anthropic|openai)\.", last):
        named = "aws"
    elif re.search(_FILE_OR_SIZE_TAG, last):
        named = LOCAL
    else:
        named = next(filter(None, map(known_host, route.split("/"))), "google" * ("@" in last))
    host = serving.host or named
    # A proxy on this machine, or a local runner's cloud, is not free.
    serving = serving._replace(host="" if host == LOCAL and re.search(_ONLY_HOSTED, plain) else host)
    if tier := re.match(_TIER_SUFFIX, re.sub(_CLOUD_PREFIX + r"|\[\w+\]$", "", last)):
        field = "speed" if tier[2] == "fast" and plain.startswith("claude") else "service_tier"
        serving = serving._replace(**{field: getattr(serving, field) or tier[2]})
    return serving
