"""Which APIs a corpus needs. That decides what is built, and which drivers start."""

from collections.abc import Sequence
from pathlib import Path

from fossil.config.fossil_toml import load_settings
from fossil_datasets import Item
from fossil_datasets.corpus import holdings
from fossil_datasets.shader_test import KIND
from fossil_reports.names.apis import Api


def api_of(item: Item) -> Api:
    return Api.OPENGL if item.kind == KIND else Api.VULKAN


def apis_in(paths: Sequence[str | Path] | None) -> list[Api]:
    """Without opening it. By default for the corpus of fossil.toml."""
    settings = load_settings()
    found = holdings(paths or settings.corpus, settings.shaders)
    return [Api.VULKAN] * found.pipelines + [Api.OPENGL] * found.opengl_programs
