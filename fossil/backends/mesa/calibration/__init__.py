"""Which record of RADV's launches fits a Mesa that has none of its own.

The shaders here each use many arguments, and are too simple to be miscompiled. NAME.spv is `glslang -V NAME`.
"""

from importlib.resources import files

from fossil.backends.base import VerifyRequest
from fossil.backends.mesa.verifier import Lister, Releases, verify_pipeline
from fossil_check.drivers.radv.releases import Release, Version, known_release, likely_releases
from fossil_check.verdict import Verdict
from fossil_datasets.loose.linking import as_library
from fossil_datasets.loose.synthesis import pipeline_for

_SUFFIXES = {"vs": ".vert.spv", "fs": ".frag.spv", "cs": ".comp.spv"}


def releases_for(version: Version, chip: str, compile_listed: Lister) -> Releases:
    if release := known_release(version):
        return dict.fromkeys(_SUFFIXES, release)

    def fits(stage: str, release: Release) -> bool:
        shaders = (file for file in files(__name__).iterdir() if file.name.endswith(_SUFFIXES[stage]))
        pipelines = (as_library(pipeline_for(file.read_bytes(), 0)) for file in shaders)
        request = VerifyRequest(seed=0, use_cache=False, stages=(stage,))
        return all(
            isinstance(verdict, Verdict) and verdict.status == "matched"
            for pipeline in pipelines
            for verdict in verify_pipeline(pipeline, compile_listed, chip, {stage: release}, request)
        )

    found = {
        stage: next((each for each in likely_releases(version) if fits(stage, each)), None)
        for stage in _SUFFIXES
    }
    return {stage: release for stage, release in found.items() if release}
