"""Turns one deployment into one record. Nothing else calls the resolver or the rules."""

from omni_config.analysis.commands import at_home
from omni_config.analysis.judging import platforms_of
from omni_config.analysis.record import Analysis, analyse, without_repeats

__all__ = ["Analysis", "analyse", "at_home", "platforms_of", "without_repeats"]
