"""Scoring with a transformers sequence classifier."""

from collections.abc import Sequence
from typing import Any

import torch

from judge_audit.judges.engines.local import Encoded
from judge_audit.judges.engines.packing import pack_weights


class TorchClassifier:
    """Runs inputs of about the same length together, so that little is spent on padding."""

    def __init__(self, model: Any) -> None:
        self.model = model.eval()
        self._pad = getattr(model.config.get_text_config(), "pad_token_id", None)
        self._batch_tokens = 512 if model.device.type == "cpu" else 8192
        pack_weights(model)

    @torch.inference_mode()
    def classify(self, jobs: Sequence[Encoded]) -> list[dict[str, float]]:
        """The logits of the first few jobs, by the names of the classes."""
        jobs = jobs[:128]
        waiting = sorted(range(len(jobs)), key=lambda place: -len(jobs[place].tokens))
        logits: dict[int, list[float]] = {}
        while waiting:
            # A model with no padding token cannot find where each row ends.
            size = 1 if self._pad is None else max(self._batch_tokens // max(len(jobs[waiting[0]].tokens), 1), 1)
            batch, waiting = waiting[:size], waiting[size:]
            logits |= zip(batch, self._forward([jobs[place] for place in batch]), strict=True)
        names = self.model.config.id2label
        return [{str(names[k]): logit for k, logit in enumerate(logits[place])} for place in range(len(jobs))]

    def _forward(self, batch: Sequence[Encoded]) -> list[list[float]]:
        width, device = len(batch[0].tokens), self.model.device
        ids = torch.tensor([[*job.tokens, *[self._pad] * (width - len(job.tokens))] for job in batch], device=device)
        places = torch.arange(width, device=device)
        real = places < torch.tensor([[len(job.tokens)] for job in batch], device=device)
        inputs = {"input_ids": ids, "attention_mask": real.long()}
        if any(job.second_text is not None for job in batch):
            starts = torch.tensor([[job.second_text or width] for job in batch], device=device)
            inputs["token_type_ids"] = ((places >= starts) & real).long()
        logits: list[list[float]] = self.model(**inputs).logits.float().tolist()
        return logits
