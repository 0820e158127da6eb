"""A PyTorch model's state_dict goes to Graft and back."""

from pathlib import Path

import torch
from programs import GRAFT_SIDE, require_close, run
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

TOLERANCE = 1e-5


class Model(nn.Module):
    """graft_side.cpp has the same."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(5)
        self.lstm = nn.LSTM(3, 4, batch_first=True)
        self.deep = nn.GRU(4, 6, num_layers=2, bidirectional=True, batch_first=True)
        self.cell = nn.LSTMCell(12, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        packed = pack_padded_sequence(self.lstm(self.norm(x))[0], [5, 3], batch_first=True)
        steps = pad_packed_sequence(self.deep(packed)[0], batch_first=True)[0]
        state = None
        for step in steps.unbind(1):
            state = self.cell(step, state)
        assert state is not None
        return state[0]


def check_round_trip(scratch: Path) -> str:
    torch.manual_seed(0)
    original, x = Model(), torch.randn(2, 5, 3)
    original(3 * x + 1)  # Moves the running statistics.
    save_file(original.state_dict(), scratch / "torch.safetensors")
    save_file({"x": x}, scratch / "x.safetensors")
    run(GRAFT_SIDE, "state_dict", scratch)

    returned = Model()
    returned.load_state_dict(load_file(scratch / "graft.safetensors"), strict=True)
    with torch.no_grad():
        wanted = original.eval()(x).numpy()
        require_close("PyTorch on Graft's file", returned.eval()(x).numpy(), wanted, 0)
    found = load_file(scratch / "y.safetensors")["y"].numpy()
    return f"largest difference {require_close('Graft on the state_dict', found, wanted, TOLERANCE):.1e}"
