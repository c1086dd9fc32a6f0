"""Weights laid out once for oneDNN, which on x86 is faster than PyTorch's default at the same precision."""

import torch

_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")


class _PackedLinear(torch.nn.Module):
    """The two operators are those that `torch.compile` uses for a frozen model."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")
        return outputs


def pack_weights(model: torch.nn.Module) -> None:
    """Repack the float32 projections of a model on an x86 CPU. Any other model is left as it is."""
    if not (
        torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    ):
        return
    for parent in [module for module in model.modules() if type(module) is not torch.nn.Linear]:
        for name in _PROJECTIONS:
            child = getattr(parent, name, None)
            if type(child) is torch.nn.Linear and child.weight.is_cpu and child.weight.dtype == torch.float32:
                setattr(parent, name, _PackedLinear(child))
