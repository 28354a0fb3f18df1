import torch
import triton
import triton.language as tl


@triton.jit
def _softmax_row(source, result, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(source + at, mask=inside, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(result + at, weights / tl.sum(weights, axis=0), mask=inside)


def softmax(rows: torch.Tensor) -> torch.Tensor:
    """Of each row of a contiguous matrix."""
    result, (count, width) = torch.empty_like(rows), rows.shape
    _softmax_row[(count,)](rows, result, width, BLOCK=triton.next_power_of_2(width))
    return result
