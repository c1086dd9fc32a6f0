"""What can be known of a local model without its weights: its exact revision, and whether it is a classifier."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from judge_audit.errors import InputError, option, require_extra
from judge_audit.judges.settings import digest


class LocalModel(NamedTuple):
    revision: str
    """The hub's commit, or for a folder a digest of its files' names, sizes and times."""
    is_classifier: bool = False


def find_model(model: str, revision: str | None) -> LocalModel:
    if (folder := Path(model)).is_dir():
        files = sorted(path for path in folder.iterdir() if path.is_file())
        stamp = digest([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])[:12]
        return LocalModel(stamp, _is_classifier(folder / "config.json"))
    require_extra("transformers", "huggingface_hub")
    from huggingface_hub import hf_hub_download

    try:
        config = Path(hf_hub_download(model, "config.json", revision=revision))
    except Exception as error:
        if revision and re.fullmatch("[0-9a-f]{40}", revision):
            return LocalModel(revision)  # the store may hold all that is asked
        raise InputError(
            gate_advice(model, error)
            or f"Cannot find the model {model!r} in a folder or on the Hugging Face hub ({type(error).__name__}). "
            f"For a model on a server, give {option('base_url')}, or name its provider, as in openai:{model}."
        ) from error
    return LocalModel(config.parent.name, _is_classifier(config))


def gate_advice(model: str, error: BaseException) -> str | None:
    """How to get at a model, if the error or one of its causes says that the model is gated."""
    if not any(type(each).__name__ == "GatedRepoError" for each in causes(error)):
        return None
    return (
        f"{model} is gated. Accept its licence on its page on the Hugging Face hub, "
        "then log in with `hf auth login`, or put your token in HF_TOKEN."
    )


def causes(error: BaseException | None) -> list[BaseException]:
    """An error, and those that led to it."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _is_classifier(config: Path) -> bool:
    try:
        architectures = json.loads(config.read_bytes()).get("architectures") or ()
    except (OSError, ValueError, AttributeError):
        return False  # loading it says what is wrong
    return any(str(name).endswith("ForSequenceClassification") for name in architectures)
