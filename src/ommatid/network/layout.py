"""Weights travel as one flat vector; a layout turns it into masked matrices and back."""

import numpy as np


class Layout:
    """Named boolean masks. The flat vector holds their true entries, one mask after another.

    >>> layout = Layout(cell=np.eye(2, dtype=bool))
    >>> layout.split(np.array([3.0, 4.0]))["cell"]
    array([[3., 0.],
           [0., 4.]])
    """

    def __init__(self, **masks: np.ndarray) -> None:
        self.masks = masks
        ends = np.cumsum([mask.sum() for mask in masks.values()]).tolist()
        self.slices = {name: slice(*span) for name, *span in zip(masks, [0, *ends], ends, strict=False)}
        self.size: int = ends[-1]

    def split(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """The matrices, with zeros where their masks are false."""
        matrices = {name: np.zeros(mask.shape, weights.dtype) for name, mask in self.masks.items()}
        for name, mask in self.masks.items():
            matrices[name][mask] = weights[self.slices[name]]
        return matrices

    def join(self, matrices: dict[str, np.ndarray]) -> np.ndarray:
        """The flat vector. Entries outside the masks are dropped."""
        return np.concatenate([matrices[name][mask] for name, mask in self.masks.items()])
