"""Writes the folder schemas/."""

from omni_config.releases.release import data_folder
from omni_config.schemas import shipped_schemas

for name, text in shipped_schemas().items():
    (data_folder("schemas") / name).write_text(text, "utf-8")
