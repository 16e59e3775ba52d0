"""Corpora: Fossilize archives, loose shaders, plain files and the bundled shaders."""

from fossil_datasets.corpus import Corpus, open_corpus, open_files
from fossil_datasets.errors import CorpusError, UnsupportedShaderError
from fossil_datasets.item import File, Item
from fossil_datasets.names import app_name, source_name
from fossil_datasets.pipeline import NULL_HANDLE, STAGE_NAMES, Json, Pipeline, Record, Stage, Tag
from fossil_datasets.requirements import Requirements, requirements

__all__ = [
    "NULL_HANDLE",
    "STAGE_NAMES",
    "Corpus",
    "CorpusError",
    "File",
    "Item",
    "Json",
    "Pipeline",
    "Record",
    "Requirements",
    "Stage",
    "Tag",
    "UnsupportedShaderError",
    "app_name",
    "open_corpus",
    "open_files",
    "requirements",
    "source_name",
]
