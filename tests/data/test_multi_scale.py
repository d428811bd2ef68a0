import numpy as np
import pytest
from torch import nn

from thyroid_dl.core.labels import Labels
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.transforms.postprocessing import segment_frame
from thyroid_dl.data.transforms.preprocessing import Resized
from thyroid_dl.errors import InputError
from thyroid_dl.models.segmentation.unet2d import UNet2D

LABELS = Labels({"nodule": 1})
RAMP = Scan(np.tile(np.linspace(0, 1, 300, dtype=np.float32), (200, 1)))


@pytest.mark.parametrize(
    ("size", "scales", "sizes"),
    [(192, [0.8, 1.3], [160, 256]), (320, [0.8, 1.3], [256, 416]), (48, [1], [48]), (32, [0.5, 2], [32, 64])],
)
def test_sizes_differ_from_the_trainings_by_whole_strides(size, scales, sizes):
    assert [view.size for view in Resized(size, scales=scales).for_prediction()] == sizes


@pytest.mark.parametrize(("flip_tta", "is_mirrored"), [(False, [False, False]), (True, [False, True])])
def test_the_answer_is_the_mean_over_the_sizes_put_back_the_right_way_round(flip_tta, is_mirrored):
    seen = []

    def network(pixels):
        seen.extend(pixels[:, 0])
        return pixels * pixels.shape[-1] / 256

    found = segment_frame(RAMP, LABELS, Resized(192, scales=[0.8, 1.3]), network, flip_tta, False)
    assert [one[0, 0] > one[0, -1] for one in seen] == is_mirrored
    assert found[0] == pytest.approx(RAMP.pixels * (160 + 256) / 2 / 256, abs=0.003)


def test_a_network_for_one_size_alone_is_refused_before_it_trains():
    with pytest.raises(InputError, match=r"model\.view\.scales"):
        UNet2D(labels=LABELS, network=nn.Linear(64, 64), view=Resized(64, scales=[1, 1.5]))
