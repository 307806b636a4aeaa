"""Any network with its weights: train it on arrays, run it, look inside it, save it."""

from ommatid.trained.model import TrainedNetwork, network_from_file, network_to_file
from ommatid.trained.training import Epoch, train_network

__all__ = ["Epoch", "TrainedNetwork", "network_from_file", "network_to_file", "train_network"]
