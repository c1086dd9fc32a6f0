"""The model behind a prompted judge: everything that decides its replies and their price, and never a key."""

import functools
import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self, Unpack
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, PrivateAttr, field_validator

from judge_audit.errors import InputError, option, require_extra
from judge_audit.judges.options import JudgeSettings, UnnamedSettings
from judge_audit.judges.settings import Settings, digest

# Engine options that decide where and how fast a model runs, but not what it answers.
_PLACEMENT = {
    "device",
    "device_map",
    "tensor_parallel_size",
    "pipeline_parallel_size",
    "gpu_memory_utilization",
    "max_model_len",
    "max_num_seqs",
    "max_num_batched_tokens",
    "enforce_eager",
}


class Judge(Settings):
    """A model, how to reach it, how it decodes, and what it costs. It round-trips through JSON.

    >>> Judge(model="gpt-4o", engine="openai", price_in=2.5, price_out=10).cost(1000, 100)
    0.0035
    """

    model: str = Field(min_length=1)
    name: str | None = None
    revision: str | None = None
    engine: Literal["auto", "vllm", "transformers", "openai", "function"] = "auto"
    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    logprobs: Literal["auto", "exact", "top", "none"] = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    temperature: float = Field(default=0.0, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0)
    thinking: bool = False
    options: dict[str, JsonValue] = Field(default_factory=dict)
    price_in: float = Field(default=0.0, ge=0, description="per million tokens read")
    price_out: float = Field(default=0.0, ge=0, description="per million tokens written")
    price_call: float = Field(default=0.0, ge=0)
    _function: Callable[[str], Any] | None = PrivateAttr(default=None)

    @classmethod
    def from_function(
        cls, function: Callable[[str], Any], name: str | None = None, **settings: Unpack[UnnamedSettings]
    ) -> Self:
        """A judge from a function, sync or async, of the prompt.

        It returns the reply's text, or a mapping from labels to probabilities. Nothing shows when a function's
        answers have changed, so its replies are stored only if it has a `revision`. Change that when they do.
        """
        name = name or getattr(function, "__name__", type(function).__name__)
        fields: dict[str, Any] = {"model": name, "engine": "function", **settings}
        judge = cls(**fields)
        judge._function = function
        return judge

    @property
    def function(self) -> Callable[[str], Any] | None:
        return self._function

    @property
    def label(self) -> str:
        """What tables call this judge, as `rater` or `backbone`."""
        return self.name or self.model

    @property
    def reply_tokens(self) -> int:
        """The most tokens that one reply may take."""
        return self.max_tokens or (4096 if self.thinking else 512)

    @property
    def has_stored_replies(self) -> bool:
        """Whether its replies outlive a run. A function's do only if a `revision` vouches for them."""
        return self.engine != "function" or self.revision is not None

    @property
    def decoding(self) -> str:
        """A digest of the settings that shape a reply, whatever the model and the engine."""
        return digest({**self.identity(), "model": None, "revision": None, "engine": None})[:12]

    def cost(self, in_tokens: int, out_tokens: int) -> float:
        return self.price_call + (self.price_in * in_tokens + self.price_out * out_tokens) / 1e6

    def replace(self, **changes: Unpack[JudgeSettings]) -> Self:
        """A checked copy with some settings changed."""
        judge = type(self)(**{**self.model_dump(), **changes})
        judge._function = self._function
        return judge

    def resolved(self) -> Self:
        """A copy that names its engine and, for a local model, its exact revision. No weights are loaded."""
        engine = self.engine
        if engine == "auto":
            engine = "openai" if self.base_url else "vllm" if _vllm_has_gpu() else "transformers"
        if engine == "openai":
            return self.replace(engine=engine, base_url=self.base_url or os.environ.get("OPENAI_BASE_URL"))
        if engine == "function":
            return self
        if self.base_url:
            raise InputError(f"A base URL needs the openai engine, but the engine is {engine}.")
        if self.api_key_env or self.logprobs != "auto":
            raise InputError(
                f"{option('api_key_env')} and {option('logprobs')} are for servers, but the engine is {engine}."
            )
        require_extra(engine, "torch", engine)
        return self.replace(engine=engine, revision=_local_revision(self.model, self.revision))

    def identity(self) -> dict[str, JsonValue]:
        """What decides the replies: two resolved judges that agree on this are the same judge.

        Names, prices, devices and the server's address play no part.
        """
        deciding = {"model", "revision", "engine", "logprobs", "dtype", "temperature", "seed", "thinking"}
        options = {name: value for name, value in self.options.items() if name not in _PLACEMENT}
        return {**self.model_dump(include=deciding), "max_tokens": self.reply_tokens, "options": options}

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("it should look like http://localhost:8000/v1")
        if parts.username or parts.password or parts.query:
            raise ValueError("it cannot hold a password or a query. Put the key in an environment variable")
        return url.rstrip("/")

    @field_validator("options")
    @classmethod
    def _no_secrets(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if any(re.fullmatch(r"(hf_|auth_)?token|api.?key|authorization", name, re.I) for name in options):
            raise ValueError("options are saved with the judge, so put keys in environment variables")
        return options


@functools.cache
def _vllm_has_gpu() -> bool:
    if find_spec("vllm") is None:
        return False
    import torch

    return torch.cuda.device_count() > 0  # unlike is_available(), this leaves CUDA safe to fork


def _local_revision(model: str, revision: str | None) -> str:
    """The hub's commit, or for a folder a digest of its files' names, sizes and times."""
    if Path(model).is_dir():
        files = sorted(path for path in Path(model).iterdir() if path.is_file())
        return digest([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])[:12]
    if revision and re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent.name
    except Exception as error:
        raise InputError(
            f"Cannot find the model {model!r} in a folder or on the Hugging Face hub "
            f"({type(error).__name__}). For a model on a server, "
            f"give {option('base_url')} or {option('engine', 'openai')}."
        ) from error
