"""Makes fragments obey the fixed-function state, which a driver may have compiled into the code."""

from dataclasses import dataclass, replace

import numpy as np

from fossil_check.workload import Fragments, Workload


@dataclass(frozen=True)
class Rasteriser:
    """None is state that is dynamic or unknown."""

    samples: int | None = None
    front_face: bool | None = None  # of every fragment, if culling or the topology leaves one choice

    def constrain(self, workload: Workload) -> Workload:
        fragments = workload.invocations
        if not isinstance(fragments, Fragments):
            return workload
        if self.front_face is not None:
            fragments = replace(fragments, front_face=np.full_like(fragments.front_face, self.front_face))
        return replace(workload, invocations=self._sampled(fragments))

    def _sampled(self, fragments: Fragments) -> Fragments:
        positions = fragments.sample_positions[: self.samples]
        if len(positions) == 1:
            positions = np.full_like(positions, 0.5)
        index = fragments.sample_index % np.uint32(len(positions))
        coverage = (fragments.coverage & (1 << len(positions)) - 1 | 1 << index) * fragments.live
        fragments = replace(
            fragments, sample_positions=positions, sample_index=index, coverage=coverage.astype(np.uint32)
        )
        if len(positions) > 1 and not fragments.per_sample:
            return fragments
        # One sample is shaded, so the centre and the centroid may be taken to be that sample.
        position = fragments.position.copy()
        position[:2] = np.floor(position[:2]) + positions[index].T
        weights = fragments.barycentrics
        at_sample = {name: weights[name.partition("_")[0] + "_sample"] for name in weights}
        return replace(fragments, position=position, barycentrics=at_sample)
