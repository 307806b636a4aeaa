"""Finding objects from a few marked examples, with a layered network after Doudkin and Vatkin (2008)."""

from ommatid.detection.detector import Detector
from ommatid.detection.paper import PaperSettings
from ommatid.detection.training import train_detector

__all__ = ["Detector", "PaperSettings", "train_detector"]
