"""The statistics of one matrix's inputs."""

from collections.abc import Iterable

import torch

# Below this, a square fits the file's float32.
_LIMIT = 2.0**63

# Bounds the copies in float64, which would otherwise be the largest tensors on the device.
_ELEMENTS_AT_ONCE = 1 << 22


class Inputs:
    """Running totals. They stay on the inputs' device, so that adding never waits for it."""

    def __init__(self) -> None:
        self._count = 0
        # A scalar on the CPU combines with a tensor of any shape and device.
        self._squares = torch.zeros((), dtype=torch.float64, device="cpu")
        self._largest = torch.zeros((), dtype=torch.float64, device="cpu")

    @classmethod
    def pooled(cls, parts: Iterable["Inputs"]) -> "Inputs | None":
        """The totals of all the parts, on the CPU. None if they have had no input."""
        whole = cls()
        for part in parts:
            whole._count += part._count
            whole._squares = whole._squares + part._squares.cpu()
            whole._largest = whole._largest.maximum(part._largest.cpu())
        return whole if whole._count else None

    def add(self, rows: torch.Tensor) -> None:
        """Counts a matrix with a row for each token."""
        if rows.numel() == 0:
            return
        # Apple's GPUs have no float64.
        rows = rows.cpu() if rows.is_mps else rows
        self._count += len(rows)
        for piece in torch.split(rows, max(1, _ELEMENTS_AT_ONCE // rows.shape[1])):
            wide = piece.double()
            self._squares = self._squares + wide.square().sum(0)
            self._largest = torch.maximum(wide.abs().amax(), self._largest)

    def are_finite(self) -> bool:
        """Whether the statistics are, in float32."""
        return self._largest.item() < _LIMIT

    def mean_square(self) -> torch.Tensor:
        return (self._squares / self._count).float()

    def largest(self) -> torch.Tensor:
        return self._largest.float().reshape(1)
