"""Weights laid out as a CPU's matrix product reads them fastest."""

import torch


def pack_weights(model: torch.nn.Module) -> None:
    """Store each float32 projection on a CPU by columns. Its values and its shape stay as they are."""
    for name, module in model.named_modules():
        if name.endswith("_proj") and isinstance(module, torch.nn.Linear) and type(module.weight) is torch.nn.Parameter:
            weight = module.weight.data
            module.weight.data = weight.T.contiguous().T if weight.is_cpu and weight.dtype == torch.float32 else weight
