from . import assays, detection, experiments, io, metrics, network, registration, sequences, trainers, warps
from .batch.assay_run import Answer
from .counting import count
from .detection import Detector, train_detector
from .errors import InputError
from .models import load, pretrained
from .objects.objects import Objects, measure
from .operators.model import Operator
from .registration import register, register_stack
from .sequences import FaceRecogniser, Forecaster, enrol_faces, train_forecaster
from .tracking.following import track
from .tracking.tracks import Tracks
from .trained import Epoch, TrainedNetwork, train_network
from .training.api import train, train_denoiser
from .training.recipes import Design
from .training.session import Session

__version__: str

__all__ = [
    "Answer",
    "Design",
    "Detector",
    "Epoch",
    "FaceRecogniser",
    "Forecaster",
    "InputError",
    "Objects",
    "Operator",
    "Session",
    "Tracks",
    "TrainedNetwork",
    "assays",
    "count",
    "detection",
    "enrol_faces",
    "experiments",
    "io",
    "load",
    "measure",
    "metrics",
    "network",
    "pretrained",
    "register",
    "register_stack",
    "registration",
    "sequences",
    "track",
    "train",
    "train_denoiser",
    "train_detector",
    "train_forecaster",
    "train_network",
    "trainers",
    "warps",
]
