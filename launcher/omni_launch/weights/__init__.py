"""Operate the engine's host weight store. Importing this package does not import the engine."""

from omni_launch.weights.admission import Admission
from omni_launch.weights.layout import WeightsError
from omni_launch.weights.policy import WeightsPolicy

__all__ = ["Admission", "WeightsError", "WeightsPolicy"]
