"""From the models, protocols and rubrics that the user names, to the judges of each pass over a table."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.judges.base import BaseJudge
from judge_audit.judges.exchange import ModelJudge
from judge_audit.judges.judge import Judge
from judge_audit.judges.learned import learned_judges
from judge_audit.judges.options import JudgeSettings, require_known
from judge_audit.judges.prompted import PromptedJudge
from judge_audit.judges.protocols import Protocol
from judge_audit.judges.reward import REWARD, RewardJudge
from judge_audit.judges.rubrics import Rubric
from judge_audit.judges.runner import ProtocolLike
from judge_audit.tables.schemas import LEARNED

JudgeLike: TypeAlias = Judge | BaseJudge | str | Callable[..., Any]
Protocols: TypeAlias = ProtocolLike | Sequence[ProtocolLike]
Member: TypeAlias = Judge | BaseJudge


def panel(
    model: JudgeLike | Sequence[JudgeLike], settings: JudgeSettings, protocols: Protocols = (), here: bool = True
) -> list[Member]:
    """The judges given. Names and functions become `Judge`s, with the `settings` applied to each.

    Args:
        protocols: Where they are `reward` alone, every model is a reward model. A server cannot be asked that.
        here: Whether this machine runs them, and so chooses their engines.
    """
    require_known(settings, JudgeSettings)
    if list(_several(protocols)) == [REWARD]:
        settings = {**settings, "reward": True}
    members = [given if isinstance(given, BaseJudge) else as_model(given, settings) for given in _several(model)]
    _distinct("judge", [member.name if isinstance(member, BaseJudge) else member.label for member in members])
    return [each if isinstance(each, BaseJudge) else each.resolved() if here else each.pinned() for each in members]


def as_model(given: Judge | str | Callable[..., Any], settings: JudgeSettings | None = None) -> Judge:
    """A `Judge` from a model's name, a function, or a `Judge`."""
    settings = settings or {}
    if isinstance(given, type) and issubclass(given, BaseJudge):
        raise InputError(f"{given.__name__} is a class. Pass an instance of it.")
    if isinstance(given, Judge):
        return given.replace(**settings)
    return Judge.from_function(given, **settings) if callable(given) else Judge(model=given, **settings)


def load_protocols(given: Protocols) -> list[Protocol]:
    """The protocols that prompted judges are asked under. A reward model has none to choose from."""
    protocols = [Protocol.load(each) for each in _several(given) if each != REWARD]
    _distinct("protocol", [protocol.name for protocol in protocols] + [REWARD] * (REWARD in _several(given)))
    return protocols


def pair_judges(model: Judge, protocols: Sequence[Protocol]) -> list[ModelJudge]:
    """A model's judges of pairs: one under each protocol or, for a reward model or a learned judge, one in all."""
    if model.is_learned:
        return learned_judges(model, of_pairs=True)
    if model.reward or not protocols:
        return [RewardJudge(model)]
    return [PromptedJudge(model, protocol) for protocol in protocols]


def comparing_passes(members: Sequence[Member], given: Protocols, rubrics: Sequence[Rubric]) -> list[list[BaseJudge]]:
    """A model's rubrics go together, since their prompts start alike."""
    passes: list[list[BaseJudge]] = []
    if rubrics:
        _distinct("rubric", [each.name for each in rubrics])
        if all(isinstance(member, BaseJudge) or member.reward or member.is_learned for member in members):
            raise InputError(f"These judges read no rubric. Leave out {option('rubric')}.")
    for member in members:
        if isinstance(member, BaseJudge):
            passes.append([_suited(member, of_pairs=True)])
        elif member.reward or member.is_learned:
            passes.append([*pair_judges(member, [])])
        else:
            variants = [[each.by(rubric) for rubric in rubrics] or [each] for each in load_protocols(given)]
            passes += [[*pair_judges(member, protocols)] for protocols in variants]
    return passes


def rating_passes(members: Sequence[Member], given: Protocols, rubrics: Sequence[Rubric]) -> list[list[BaseJudge]]:
    """As `comparing_passes`. A reward model takes nothing from a rubric but its name, as the dimension."""
    passes: list[list[BaseJudge]] = []
    if rubrics:
        _distinct("rubric", [each.name for each in rubrics])
    for member in members:
        if isinstance(member, BaseJudge):
            passes.append([_suited(member, of_pairs=False)])
        elif member.is_learned:
            passes.append([*learned_judges(member, of_pairs=False)])
        elif member.reward:
            passes.append([RewardJudge(member, name) for name in [each.name for each in rubrics] or ["overall"]])
        else:
            for protocol in load_protocols(given):
                passes.append([PromptedJudge(member, protocol, each) for each in rubrics or [protocol.own_rubric()]])
    return passes


def require_columns(table: pd.DataFrame, judge: BaseJudge) -> None:
    """Refuse a table that lacks a column which the judge reads, before any call is paid for."""
    needed = set(judge.columns) if isinstance(judge, ModelJudge) else set()
    if isinstance(judge, PromptedJudge) and judge.rubric:
        needed |= {"output"} & judge.template.variables
        needed |= {"source"} if judge.rubric.needs_source and not {"context", "history"} & {*table} else set()
    elif not judge.outcome.has_sides:
        needed.add("output")
    if missing := sorted(needed - {*table}):
        is_ours = missing[0] in ("source", "output")
        naming = f"Name yours with {option('columns', {missing[0]: 'NAME'}, 'column')}." * is_ours
        why = "It learned with one." if judge.protocol == LEARNED else "The protocol or the rubric names it."
        raise InputError(
            f"{'Comparing needs the pairs' if judge.outcome.has_sides else 'Rating needs the items'}' {missing[0]} "
            f"column. Found: {listing(table.columns, 30)}. {naming or why}"
        )


def _suited(judge: BaseJudge, of_pairs: bool) -> BaseJudge:
    if judge.outcome.has_sides != of_pairs:
        raise InputError(
            f"The outcome of {judge.name} does not suit this table. A judge of pairs has the outcome PREFERENCE, "
            "and one of items has another, such as PassFail()."
        )
    return judge


def _several(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _distinct(what: str, names: Iterable[str]) -> None:
    counts = Counter(names)
    if not counts:
        raise InputError(f"Give at least one {what}.")
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"More than one {what} is named {listing(repeated)}. Give each its own name.")
