"""The floor for interactive methods: what the prompt says without the image."""

from collections.abc import Sequence

import numpy as np

from thyroid_dl.classical.prompt_only import blind_frame
from thyroid_dl.geometry.labels import Labels
from thyroid_dl.geometry.prompt import Prompt, PromptKind
from thyroid_dl.geometry.scan import Scan
from thyroid_dl.models.segmenter import Segmenter


class PromptOnly(Segmenter):
    is_floor = True
    prompt_kind: PromptKind

    def __init__(self, labels: Labels, prompt_kind: PromptKind) -> None:
        super().__init__(labels)
        self.prompt_kind = prompt_kind

    def segment_frame(self, scan: Scan, prompts: Sequence[Prompt]) -> np.ndarray:
        regions = np.zeros((len(self.labels), *scan.shape), bool)
        for prompt in prompts:
            regions[self.labels.names.index(prompt.label)] |= blind_frame(
                self.prompt_kind, prompt, scan.shape
            )
        return regions
