"""Weights travel as one flat vector; a layout turns it into masked matrices and back."""

import numpy as np


class Layout:
    """Where the free entries of some matrices lie in a flat vector of weights.

    Parameters
    ----------
    **masks : ndarray of bool
        Each matrix's free entries, under its name. The vector holds them mask after mask, and row by row.

    Attributes
    ----------
    masks : dict of ndarray
        The masks as they were given.
    slices : dict of slice
        Each matrix's part of the vector.
    size : int
        The length of the vector.

    Examples
    --------
    >>> layout = Layout(cell=np.eye(2, dtype=bool))
    >>> layout.split(np.array([3.0, 4.0]))["cell"]
    array([[3., 0.],
           [0., 4.]])
    """

    def __init__(self, **masks: np.ndarray) -> None:
        self.masks = masks
        self.slices: dict[str, slice] = {}
        self.size = 0
        for name, mask in masks.items():
            count = int(mask.sum())
            self.slices[name] = slice(self.size, self.size + count)
            self.size += count

    def split(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Turn a flat vector into matrices.

        Parameters
        ----------
        weights : ndarray of shape (weights,)
            The free entries.

        Returns
        -------
        dict of ndarray
            New matrices of the masks' shapes, with zeros where the masks are false.
        """
        matrices = {}
        for name, mask in self.masks.items():
            matrices[name] = np.zeros(mask.shape, weights.dtype)
            matrices[name][mask] = weights[self.slices[name]]
        return matrices

    def join(self, matrices: dict[str, np.ndarray]) -> np.ndarray:
        """Turn matrices into a flat vector.

        Parameters
        ----------
        matrices : dict of ndarray
            One for each mask, of its shape. Entries outside the masks are dropped.

        Returns
        -------
        ndarray of shape (weights,)
            The free entries.
        """
        return np.concatenate([matrices[name][mask] for name, mask in self.masks.items()])
