"""Changes YAML text in place, leaving its comments and layout as they are."""

from omni_config.edit.atomic import write_atomically
from omni_config.edit.editor import EditError, Editor
from omni_config.edit.excerpts import Excerpt
from omni_config.edit.spans import Position, path_to

__all__ = ["EditError", "Editor", "Excerpt", "Position", "path_to", "write_atomically"]
