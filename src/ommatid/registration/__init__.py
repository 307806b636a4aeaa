"""Registration in two stages: cells vote on their displacement, and a robust fit makes a transform of the votes."""

from ommatid.registration.crop import common_area
from ommatid.registration.pair import register
from ommatid.registration.results import ElasticTransform, FailedRegistration, Registration
from ommatid.registration.stacks.api import register_stack
from ommatid.registration.transforms import read_transforms, write_transforms

__all__ = [
    "ElasticTransform",
    "FailedRegistration",
    "Registration",
    "common_area",
    "read_transforms",
    "register",
    "register_stack",
    "write_transforms",
]
