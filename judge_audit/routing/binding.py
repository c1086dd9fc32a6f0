"""Binding live judges to a router's experts. A judge other than the one that it was fitted with is an error."""

import os
import re
from collections.abc import Sequence
from typing import Any

from judge_audit.errors import InputError, listing
from judge_audit.judges import Judge, Protocol
from judge_audit.judges.runner import ProtocolLike
from judge_audit.judges.runs import JudgeLike
from judge_audit.routing.evidence import BOUND, require_same
from judge_audit.routing.frozen import Expert
from judge_audit.routing.recipe import Lineup, Seat, placed

_SHIPPED = ("direct", "stepwise", "reference")


def seats_for(
    experts: Sequence[Expert],
    *,
    judges: Sequence[JudgeLike] = (),
    protocols: Sequence[ProtocolLike] = (),
    recipe: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> list[Seat]:
    """Each expert's judge: the one given under its name, or else the frozen one. A mismatch is an error."""
    given = Lineup.load(recipe).seats if recipe else ()
    named = {judge.label: judge for judge in [*(seat.judge for seat in given), *map(_judge, judges)]}
    if named and not named.keys() & {expert.backbone for expert in experts}:
        wanted = listing(sorted({expert.backbone for expert in experts}))
        raise InputError(f"The router asks {wanted}, but the judges given are named {listing(named)}.")
    templates = {each.name: each for each in [*(seat.protocol for seat in given), *map(Protocol.load, protocols)]}
    chosen = tuple(
        Seat(
            named.get(each.backbone) or _frozen_judge(each),
            templates.get(each.protocol) or _frozen_protocol(each),
        )
        for each in experts
    )
    seats = placed(chosen, settings)
    for expert, seat in zip(experts, seats, strict=True):
        _require_match(expert, seat)
        if expert.backbone not in named:
            _require_consent(seat.judge, settings)
    return seats


def new_seats(judges: Sequence[JudgeLike], protocols: Sequence[ProtocolLike]) -> tuple[Seat, ...]:
    return tuple(Seat(_judge(judge), Protocol.load(each)) for judge in judges for each in protocols)


def bound(expert: Expert, seat: Seat) -> Expert:
    """The expert with its judge and template frozen in, which must be those that gave its verdicts."""
    _require_match(expert, seat)
    shipped = seat.protocol.name in _SHIPPED and seat.protocol == Protocol.load(seat.protocol.name)
    frozen = {
        "judge": seat.judge.model_dump(mode="json", exclude_defaults=True),
        "templates": None if shipped else seat.protocol.model_dump(mode="json", exclude={"rate"}),
        "bound_to": expert.bound_to | _identity(seat),
    }
    return expert.model_copy(update=frozen)


def _judge(given: JudgeLike) -> Judge:
    if isinstance(given, Judge):
        return given
    return Judge.from_function(given) if callable(given) else Judge(model=given)


def _frozen_judge(expert: Expert) -> Judge:
    if expert.judge:
        judge = Judge(**expert.judge)
    elif {"model", "template"} <= expert.bound_to.keys():
        commits = [each for each in expert.bound_to.get("revision", ()) if re.fullmatch("[0-9a-f]{40}", each)]
        judge = Judge(model=expert.bound_to["model"][0], name=expert.backbone, revision=max(commits, default=None))
    else:
        raise InputError(
            f"The verdicts of {expert.name} recorded no model and template, so the router cannot call it. "
            "Give recorded verdicts with --verdicts, or name the judge that gave them in a --recipe."
        )
    if judge.engine == "function":
        raise InputError(f"{expert.backbone} is a Python function. Pass it in: router.using(judges=[...]).")
    return judge


def _frozen_protocol(expert: Expert) -> Protocol:
    if expert.templates:
        return Protocol(**expert.templates)
    if expert.protocol not in _SHIPPED:
        raise InputError(f"The router does not hold the protocol {expert.protocol}. Name its file in a --recipe.")
    return Protocol.load(expert.protocol)


def _require_consent(judge: Judge, settings: dict[str, Any]) -> None:
    """Anyone can write a router file, so it cannot by itself send a secret to a server, or run a model's code."""
    if judge.engine == "openai" and judge.api_key_env and not settings.get("api_key_env"):
        from judge_audit.judges.engines.http import key_variable

        if judge.api_key_env != key_variable(judge.replace(api_key_env=None)):
            raise InputError(
                f"The router would send the key in {judge.api_key_env} to {judge.base_url or 'OpenAI'}. "
                f"To allow that, pass --api-key-env {judge.api_key_env}, or the --recipe that it was fitted with."
            )
    if judge.options.get("trust_remote_code") and "trust_remote_code" not in settings.get("options", {}):
        raise InputError(
            f"The router would run code that comes with {judge.model}. To allow that, pass "
            "--engine-option trust_remote_code=true, or the --recipe that it was fitted with."
        )


def _identity(seat: Seat) -> dict[str, tuple[str, ...]]:
    """All that is known before a call. The engine plays no part, so a model can move behind a server."""
    judge = seat.judge
    known = judge.model, judge.revision, seat.protocol.version(), judge.decoding
    return {setting: (value,) for setting, value in zip(BOUND, known, strict=True) if value}


def _require_match(expert: Expert, seat: Seat) -> None:
    for setting, (value,) in _identity(seat).items():
        require_same(expert, setting, value)
