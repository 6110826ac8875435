"""`[cache] policy`: a user's own policy, which becomes a mode under its name."""

from collections.abc import Mapping
from typing import Any

from sqz_sim.cache.policies import Policy
from sqz_sim.core.datafiles import nearest
from sqz_sim.core.errors import InputError
from sqz_sim.core.parameters import checked, made
from sqz_sim.core.plugins import Code, blaming, code_of, loaded_as, name_in
from sqz_sim.core.settings import MODES, CacheSettings

OWN_KEYS = tuple(key for key in CacheSettings.__struct_fields__ if key != "parameters")
"""Any other key of the section is a parameter of the policy."""


def checked_cache(section: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The section, laid out as `CacheSettings`. Without a `mode`, the policy is the mode."""
    own = {key: value for key, value in section.items() if key in OWN_KEYS}
    others = {key: value for key, value in section.items() if key not in OWN_KEYS}
    if own.get("policy") is None:
        for key in others:
            raise InputError(f"{where}: unknown key `cache.{key}`. {nearest(key, list(OWN_KEYS))}")
    else:
        code = code_of(own["policy"], where)
        parameters = checked(loaded_as(Policy, code), others, dict.fromkeys(OWN_KEYS, Any), where, "cache")
        own = {"mode": policy_name(code)} | own | {"policy": code, "parameters": parameters}
    modes = mode_names(own.get("policy"))
    for key in ("mode", "subagent_mode"):
        if (mode := own.get(key)) not in (None, *modes):
            raise InputError(f"{where}: bad value `{mode}` for `cache.{key}`. {nearest(str(mode), modes)}")
    return own


def mode_names(policy: Code | None) -> list[str]:
    return [*MODES, policy_name(policy)] if policy else list(MODES)


def policy_name(code: Code) -> str:
    if (name := name_in(code)) in ("recorded", *MODES):
        raise InputError(f"The mode name `{name}` is taken. Give your policy another.")
    return name


def make_policy(code: Code, parameters: Mapping[str, Any]) -> Policy:
    name = policy_name(code)
    with blaming(f"The policy `{name}`"):
        policy: Policy = made(loaded_as(Policy, code), parameters)
    vars(policy).update(name=name)
    return policy
