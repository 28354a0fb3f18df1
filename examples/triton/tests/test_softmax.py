import pytest
import torch
from softmax import softmax


@pytest.mark.parametrize("width", [1, 100, 1024])
def test_softmax(width):
    rows = torch.randn(4, width, device="cuda" if torch.cuda.is_available() else "cpu")
    torch.testing.assert_close(softmax(rows), rows.softmax(1))
