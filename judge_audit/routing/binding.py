"""Binding live judges to a router's experts. A judge other than the one that it was fitted with is an error."""

import re
from collections.abc import Sequence

from judge_audit.errors import InputError, listing, option
from judge_audit.judges import BaseJudge, Judge, PromptedJudge, Protocol
from judge_audit.judges.exchange import ModelJudge
from judge_audit.judges.options import JudgeSettings
from judge_audit.judges.panel import as_model, load_protocols, pair_judges
from judge_audit.judges.protocols import is_shipped
from judge_audit.judges.reward import REWARD, RewardJudge
from judge_audit.routing.connection import Connection
from judge_audit.routing.evidence import require_same
from judge_audit.routing.frozen import Expert
from judge_audit.routing.recipe import Recipe, server_of, with_settings


def judges_for(experts: Sequence[Expert], connection: Connection) -> list[BaseJudge]:
    """Each expert's judge: the one given under its name, or else the frozen one. A mismatch is an error."""
    of_recipe = Recipe.load(connection.recipe).judges if connection.recipe else ()
    whole = {(judge.name, judge.protocol): judge for judge in connection.judges if isinstance(judge, BaseJudge)}
    given = [as_model(judge) for judge in connection.judges if not isinstance(judge, BaseJudge)]
    models = {model.label: model for model in [*(judge.model for judge in of_recipe), *given]}
    names, backbones = {*(name for name, _ in whole), *models}, {expert.backbone for expert in experts}
    if names and not names & backbones:
        raise InputError(
            f"The router asks {listing(sorted(backbones))}, but the judges given are named {listing(names)}."
        )
    templates = [judge.prompts for judge in of_recipe if isinstance(judge, PromptedJudge)]
    templates += load_protocols(connection.protocols) if connection.protocols else []
    protocols = {protocol.name: protocol for protocol in templates}

    def judge_of(expert: Expert) -> BaseJudge:
        if judge := whole.get((expert.backbone, expert.protocol)):
            return judge
        model = models.get(expert.backbone) or _frozen_model(expert)
        if expert.protocol == REWARD:
            return RewardJudge(model)
        return PromptedJudge(model, protocols.get(expert.protocol) or _frozen_protocol(expert))

    judges = with_settings([judge_of(expert) for expert in experts], connection.settings)
    for expert, judge in zip(experts, judges, strict=True):
        _require_match(expert, judge)
        if judge.model and expert.backbone not in names:
            _require_consent(judge.model, connection.settings)
    return judges


def new_judges(connection: Connection, recipe: Recipe | None) -> list[BaseJudge]:
    """The judges to fit a router with: a recipe's, and each one given under each protocol."""
    judges: list[BaseJudge] = [*recipe.judges] if recipe else []
    for given in connection.judges:
        if isinstance(given, BaseJudge):
            judges.append(given)
        else:
            judges += pair_judges(as_model(given), load_protocols(connection.protocols or ["direct"]))
    return with_settings(judges, connection.settings)


def bound(expert: Expert, judge: BaseJudge) -> Expert:
    """The expert with its judge frozen in, which must be the one that gave its verdicts."""
    _require_match(expert, judge)
    frozen: dict[str, object] = {"bound_to": expert.bound_to | _identity(judge), "blind": judge.blind}
    if isinstance(judge, ModelJudge):
        settings = judge.model.model_dump(mode="json", exclude_defaults=True)
        frozen["judge"] = settings | ({"temperature": judge.model.sampling_temperature} if judge.model.thinking else {})
    shipped = Protocol.load(judge.protocol) if is_shipped(judge.protocol) else None
    if isinstance(judge, PromptedJudge) and judge.prompts != shipped:
        frozen["templates"] = judge.prompts.model_dump(mode="json", exclude={"rate", "classify"})
    return expert.model_copy(update=frozen)


def _frozen_model(expert: Expert) -> Judge:
    if expert.judge:
        model = Judge(**expert.judge)
        if model.thinking and model.temperature is None:  # a file that names no temperature was fitted at 0
            model = model.replace(temperature=0.0)
    elif {"model", "template"} <= expert.bound_to.keys():
        commits = [each for each in expert.bound_to.get("revision", ()) if re.fullmatch("[0-9a-f]{40}", each)]
        model = Judge(model=expert.bound_to["model"][0], name=expert.backbone, revision=max(commits, default=None))
    else:
        raise InputError(
            f"The verdicts of {expert.name} recorded no model and template, so the router cannot call it. Give "
            f"recorded verdicts with {option('verdicts')}, name the judge that gave them in a {option('recipe')}, or "
            "pass a judge of your own: router.using(judges=[...])."
        )
    if model.engine == "function":
        raise InputError(f"{expert.backbone} is a Python function. Pass it in: router.using(judges=[...]).")
    return model


def _frozen_protocol(expert: Expert) -> Protocol:
    if expert.templates:
        return Protocol(**expert.templates)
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
