"""Networks whose state is carried through time: forecasts on a graph, and faces from pose sequences."""

from ommatid.sequences.faces import FaceRecogniser, enrol_faces
from ommatid.sequences.forecast_training import train_forecaster
from ommatid.sequences.forecaster import Forecaster

__all__ = ["FaceRecogniser", "Forecaster", "enrol_faces", "train_forecaster"]
