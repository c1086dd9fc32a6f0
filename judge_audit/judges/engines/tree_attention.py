"""Attention on a CPU that leaves out what a prefix tree's mask hides.

PyTorch computes every score and then masks it. In a tree most are masked, since a token sees only its ancestors.
So neighbouring tokens go in blocks, and each block is given only the keys that one of its tokens can see.
"""

from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "tree_sdpa"
_BLOCK = 64


class _Block(NamedTuple):
    rows: slice
    keys: torch.Tensor
    mask: torch.Tensor


def use_tree_attention(model: Any) -> None:
    config = model.config.get_text_config()
    if model.device.type == "cpu" and config._attn_implementation == "sdpa":
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, sdpa_mask)
        config._attn_implementation = _NAME


def _attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    batch, heads, rows, _ = query.shape
    is_tree = batch == 1 and rows > 1 and attention_mask is not None and attention_mask.is_floating_point()
    if not is_tree or any(options.get(name) is not None for name in ("softcap", "position_bias", "s_aux")):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    shared = key.shape[1]  # the heads that share their keys are stacked as further rows
    if not hasattr(attention_mask, "blocks"):  # every layer gets the same mask
        attention_mask.blocks = _blocks(attention_mask[0, 0], heads // shared)
    outputs = query.new_empty(1, rows, heads, value.shape[-1])
    for block in attention_mask.blocks:
        queries = query[:, :, block.rows].reshape(1, shared, -1, query.shape[-1])
        keys, values = (each.index_select(2, block.keys) for each in (key, value))
        mixed = torch.nn.functional.scaled_dot_product_attention(
            queries, keys, values, block.mask, scale=options.get("scaling")
        )
        outputs[0, block.rows] = mixed.reshape(heads, -1, value.shape[-1]).transpose(0, 1)
    return outputs, None


def _blocks(mask: torch.Tensor, stacked: int) -> list[_Block]:
    blocks = []
    for start in range(0, len(mask), _BLOCK):
        rows = slice(start, start + _BLOCK)
        keys = (mask[rows] == 0).any(0).nonzero()[:, 0]
        blocks.append(_Block(rows, keys, mask[rows][:, keys].repeat(stacked, 1)))
    return blocks
