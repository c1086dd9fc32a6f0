"""The settings of a `Judge` as keywords, for the functions that apply them to several judges."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from judge_audit.errors import InputError, listing


class RunSettings(TypedDict, total=False):
    """Each key is a field of `Judge`. It lacks the two that some functions take for themselves."""

    revision: str | None
    engine: Literal["auto", "vllm", "transformers", "openai", "function"]
    base_url: str | None
    api_key_env: str | None
    logprobs: Literal["auto", "exact", "top", "none"]
    dtype: Literal["auto", "float32", "bfloat16", "float16"]
    temperature: float | None
    max_tokens: int | None
    thinking: bool
    reward: bool
    options: dict[str, Any]
    price_in: float
    price_out: float
    price_call: float


class UnnamedSettings(RunSettings, total=False):
    seed: int


class JudgeSettings(UnnamedSettings, total=False):
    name: str | None


def require_known(options: Mapping[str, object], keywords: type) -> None:
    """Refuse a keyword that the typed dictionary `keywords` lacks, at the call that was given it."""
    if unknown := sorted(options.keys() - keywords.__annotations__.keys()):
        known = listing(keywords.__annotations__, 40)
        raise InputError(f"Unknown setting {unknown[0]}: no such setting. Choose from: {known}.")
