import pytest
import torch
from fast_ops import square_


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_square(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    values = torch.randn(1000, device=device)
    expected = values * values
    square_(values)
    torch.testing.assert_close(values, expected)
