"""Registration in two stages: cells vote on their displacement, and a robust fit makes a transform of the votes."""

from ommatid.registration.pair import register
from ommatid.registration.results import FailedRegistration, Registration
from ommatid.registration.stack import register_stack

__all__ = ["FailedRegistration", "Registration", "register", "register_stack"]
