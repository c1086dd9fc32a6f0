"""Binding live judges to a router's experts. A judge other than the one that it was fitted with is an error."""

import re
from collections.abc import Sequence

from judge_audit.errors import InputError, listing, option
from judge_audit.judges import BaseJudge, Judge, PromptedJudge, Protocol, Rubric
from judge_audit.judges.exchange import ModelJudge
from judge_audit.judges.options import JudgeSettings
from judge_audit.judges.panel import Protocols, as_model, load_protocols, panel, rating_passes
from judge_audit.judges.protocols import is_shipped
from judge_audit.judges.reward import REWARD
from judge_audit.judges.rubrics import PROMPTS, load_rubrics
from judge_audit.judgments import PREFERENCE
from judge_audit.routing.connection import Connection
from judge_audit.routing.evidence import require_same
from judge_audit.routing.frozen import Expert
from judge_audit.routing.recipe import NamedJudge, Recipe, moved, require_distinct, server_of, with_settings
from judge_audit.routing.subjects import subject_of
from judge_audit.tables.schemas import LEARNED


def judges_for(experts: Sequence[Expert], connection: Connection) -> list[BaseJudge]:
    """Each expert's judge: the one given under its name, or else the frozen one. A mismatch is an error."""
    named = named_judges(connection, Recipe.load(connection.recipe) if connection.recipe else None)
    names, backbones = {each.name for each in named}, {expert.backbone for expert in experts}
    if names and not names & backbones:
        raise InputError(
            f"The router asks {listing(sorted(backbones))}, but the judges given are named {listing(names)}."
        )
    whole = {key_of(each.member): each.member for each in named if isinstance(each.member, BaseJudge)}
    models = {each.name: each.member for each in named if isinstance(each.member, Judge)}
    templates = [protocol for each in named[: len(named) - len(connection.judges)] for protocol in each.protocols]
    templates += load_protocols(connection.protocols) if connection.protocols else []
    protocols = {protocol.name: protocol for protocol in templates}
    rubrics = [*(rubric for each in named for rubric in each.rubrics), *load_rubrics(connection.rubric)]

    def named_as(expert: Expert) -> NamedJudge:
        if judge := whole.get(expert.key):
            return NamedJudge(judge, ())
        model = models.get(expert.backbone) or _frozen_model(expert)
        if expert.protocol == REWARD:
            return NamedJudge(model.replace(reward=True), (), [Rubric(name=expert.dimension, question=REWARD)])
        protocol = protocols.get(expert.protocol) or _frozen_protocol(expert)
        return NamedJudge(model, [protocol], _rubrics_of(expert, rubrics))

    wanted = [named_as(expert) for expert in experts]
    if experts[0].rates:
        judges = list(map(_the_rater, experts, _raters_of(wanted, connection.settings)))
    else:
        judges = with_settings([each.of_pairs()[0] for each in wanted], connection.settings)
    for expert, judge in zip(experts, judges, strict=True):
        _require_match(expert, judge)
        if judge.model and expert.backbone not in names:
            _require_consent(judge.model, connection.settings)
    return judges


def named_judges(connection: Connection, recipe: Recipe | None) -> list[NamedJudge]:
    """A recipe's judges, and then those given, each under all the protocols and rubrics given."""
    protocols, rubrics = load_protocols(connection.protocols or ["direct"]), load_rubrics(connection.rubric)
    members = (given if isinstance(given, BaseJudge) else as_model(given) for given in connection.judges)
    of_recipe = [each._replace(rubrics=each.rubrics or rubrics) for each in (recipe.named if recipe else ())]
    return [*of_recipe, *(NamedJudge(member, protocols, rubrics) for member in members)]


def new_judges(named: Sequence[NamedJudge], settings: JudgeSettings, of_pairs: bool) -> list[BaseJudge]:
    """The judges to fit a router with."""
    if of_pairs:
        return with_settings([judge for each in named for judge in each.of_pairs()], settings)
    judges = [judge for raters in _raters_of(named, settings) for judge in raters]
    require_distinct("/".join(key_of(judge)) for judge in judges)
    return judges


def key_of(judge: BaseJudge) -> tuple[str, str, str]:
    """The `key` of the expert that it would be."""
    return judge.name, judge.protocol, PREFERENCE.DIMENSION if judge.outcome.has_sides else judge.dimension


def bound(expert: Expert, judge: BaseJudge, named: Sequence[NamedJudge]) -> Expert:
    """The expert with its judge frozen in, which must be the one that gave its judgments."""
    _require_match(expert, judge)
    frozen: dict[str, object] = {"bound_to": expert.bound_to | _identity(judge), "blind": judge.blind}
    made_from = (
        judge.model if isinstance(judge, ModelJudge) else {each.name: each.member for each in named}.get(judge.name)
    )
    if isinstance(made_from, Judge):
        settings = made_from.model_dump(mode="json", exclude_defaults=True)
        frozen["judge"] = settings | ({"temperature": made_from.sampling_temperature} if made_from.thinking else {})
    if isinstance(judge, PromptedJudge):
        if judge.prompts != (Protocol.load(judge.protocol) if is_shipped(judge.protocol) else None):
            unused = set() if expert.rates else {"rate", "classify"}
            frozen["templates"] = judge.prompts.model_dump(mode="json", exclude=unused)
        if expert.rates and judge.rubric:
            rubric = judge.rubric.model_dump(mode="json", exclude_defaults=True)
            frozen["rates"] = expert.rates.model_copy(update={"rubric": rubric})
    return expert.model_copy(update=frozen)


def _raters_of(named: Sequence[NamedJudge], settings: JudgeSettings) -> list[list[BaseJudge]]:
    """Each one's judges of items, made as `rate` makes them."""
    models = moved({each.member for each in named if isinstance(each.member, Judge)}, settings)
    raters = []
    for member, protocols, rubrics in named:
        given: Protocols = protocols or REWARD
        members = panel(member if isinstance(member, BaseJudge) else models[member], {}, given, here=False)
        raters.append([judge for judges in rating_passes(members, given, rubrics) for judge in judges])
    return raters


def _the_rater(expert: Expert, raters: Sequence[BaseJudge]) -> BaseJudge:
    if not (found := [judge for judge in raters if judge.dimension == expert.dimension]):
        raise InputError(f"The router asks {expert.name}, but that judge rates {listing(x.dimension for x in raters)}.")
    return found[0]


def _rubrics_of(expert: Expert, given: Sequence[Rubric]) -> list[Rubric]:
    """The one given under its dimension's name, or the frozen one, or a shipped one. A judge may need none."""
    if expert.rates is None or expert.protocol == LEARNED:
        return []
    frozen = [Rubric(**expert.rates.rubric)] if expert.rates.rubric else []
    shipped = load_rubrics(sorted((PROMPTS / "rubrics").rglob("*.toml"))) if not frozen else []
    return [rubric for rubric in (*given, *frozen, *shipped) if rubric.name == expert.dimension][:1]


def _frozen_model(expert: Expert) -> Judge:
    if expert.judge:
        model = Judge(**expert.judge)
        if model.thinking and model.temperature is None:  # a file that names no temperature was fitted at 0
            model = model.replace(temperature=0.0)
    elif {"model", "template"} <= expert.bound_to.keys():
        commits = [each for each in expert.bound_to.get("revision", ()) if re.fullmatch("[0-9a-f]{40}", each)]
        model = Judge(model=expert.bound_to["model"][0], name=expert.backbone, revision=max(commits, default=None))
    else:
        judged = subject_of([expert]).judged
        raise InputError(
            f"The {judged} of {expert.name} recorded no model and template, so the router cannot call it. Give "
            f"recorded {judged} with {option(judged)}, name the judge that gave them in a {option('recipe')}, or "
            "in Python pass a judge of your own: router.using(judges=[...])."
        )
    if model.engine == "function":
        raise InputError(
            f"{expert.backbone} is a Python function, and a router file runs no code by itself. Give the "
            f"{option('recipe')} that names it, or in Python pass it in: router.using(judges=[...])."
        )
    return model


def _frozen_protocol(expert: Expert) -> Protocol:
    if expert.templates:
        return Protocol(**expert.templates)
    is_unprompted = expert.protocol == LEARNED or (expert.rates and expert.judge and not expert.rates.rubric)
    if is_unprompted:
        return Protocol.load("direct")
    if not is_shipped(expert.protocol):
        raise InputError(
            f"The router does not hold the protocol {expert.protocol}. Name its file in a {option('recipe')}."
        )
    return Protocol.load(expert.protocol)


def _require_consent(model: Judge, settings: JudgeSettings) -> None:
    """Anyone can write a router file, so it cannot by itself send a secret to a server, or run a model's code."""
    or_recipe = f"or the {option('recipe')} that it was fitted with"
    if model.engine == "openai" and model.api_key_env and not settings.get("api_key_env"):
        from judge_audit.judges.engines.transport import key_variable

        if model.api_key_env != key_variable(model.replace(api_key_env=None)):
            raise InputError(
                f"The router would send the key in {model.api_key_env} to {server_of(model)}. "
                f"To allow that, pass {option('api_key_env', model.api_key_env)}, {or_recipe}."
            )
    if model.options.get("trust_remote_code") and "trust_remote_code" not in settings.get("options", {}):
        allow = option("options", {"trust_remote_code": True}, "engine-option")
        raise InputError(
            f"The router would run code that comes with {model.model}. To allow that, pass {allow}, {or_recipe}."
        )


def _identity(judge: BaseJudge) -> dict[str, tuple[str, ...]]:
    return {setting: (value,) for setting, value in judge.identity._asdict().items() if value}


def _require_match(expert: Expert, judge: BaseJudge) -> None:
    for setting, (value,) in _identity(judge).items():
        require_same(expert, setting, value)
