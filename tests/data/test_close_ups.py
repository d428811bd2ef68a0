import numpy as np
import pytest
import torch
from scipy import ndimage
from support import disc_case
from torch import nn

from thyroid_dl.core.labels import Labels
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.transforms.preprocessing import Resized
from thyroid_dl.data.transforms.roi_crops import close_up_windows
from thyroid_dl.errors import InputError
from thyroid_dl.models.segmentation.unet2d import UNet2D


def in_margins(image):
    return np.pad(image, ((10, 4), (7, 21)))


def test_each_main_piece_gets_a_window_that_holds_it_but_a_speck_or_a_whole_frame_does_not():
    region = np.zeros((100, 150), bool)
    region[10:30, 0:20] = region[60:70, 100:120] = region[90, 5] = True
    assert [region[window].sum() for window in close_up_windows(region)] == [400, 200]
    assert close_up_windows(~region) == close_up_windows(region & False) == []


def samples(view, count=200):
    """The masks of training samples from a frame with one small nodule."""
    image, _ = disc_case(1, (96, 128))
    nodule = np.zeros(image.shape, np.uint8)
    nodule[30:46, 40:60] = 1
    (pair,) = view.prepare(Scan(in_margins(image / np.float32(255))), in_margins(nodule))
    return [view.draw(*pair, Labels({"nodule": 1}), np.random.default_rng(seed))[1] for seed in range(count)]


def test_training_sees_the_field_and_each_object_larger():
    areas = np.mean(samples(Resized(32, crop_to_field=True, close_ups=True)), axis=(1, 2))
    assert areas.min() == pytest.approx(16 * 20 / (96 * 128), rel=0.1)
    assert 0.3 < np.mean(areas > 3 * areas.min()) < 0.6


def test_the_negative_fraction_of_samples_is_cut_from_beside_the_nodule():
    masks = samples(Resized(32, crop_to_field=True, close_ups=["nodule"], negative_fraction=0.3))
    assert np.mean([not mask.any() for mask in masks]) == pytest.approx(0.3, abs=0.08)


def test_a_dual_view_shows_the_nodule_twice_and_whole():
    for mask in samples(Resized(64, crop_to_field=True, close_ups=True, dual_view_fraction=1), 30):
        widths = [columns.stop - columns.start for _, columns in ndimage.find_objects(ndimage.label(mask)[0])]
        assert len(widths) == 2 and abs(widths[0] - widths[1]) <= 1 and widths[0] >= 64 * 20 // (1.6 * 128)


def test_that_fraction_of_samples_has_no_calipers():
    pixels = np.full((64, 64), 60, np.uint8)
    pixels[30, 25:36] = pixels[25:36, 30] = 255
    view, blank = Resized(64, close_ups=True, erase_calipers_fraction=0.25), np.zeros_like(pixels)
    drawn = [view.draw(pixels, blank, Labels({"nodule": 1}), np.random.default_rng(n))[0] for n in range(200)]
    assert np.mean([one.max() < 0.5 for one in drawn]) == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize(
    "keys", [{"close_up_weight": 2}, {"dual_view_fraction": 0.1}, {"scales": []}, {"scales": [1, 256]}]
)
def test_a_setting_that_cannot_take_effect_is_refused(keys):
    with pytest.raises(InputError, match=next(iter(keys))):
        Resized(32, **keys)


@pytest.mark.parametrize(("columns", "times"), [(0, 1), (10, 1), (30, 2), (100, 5)])
def test_a_frame_is_oversampled_by_the_fifths_that_its_labels_span(columns, times):
    nodule = np.zeros((100, 100), np.uint8)
    nodule[:10, :columns] = 1
    view = Resized(32, close_ups=True, oversample_large=True)
    assert len(list(view.prepare(Scan(np.ones(nodule.shape, np.float32)), nodule))) == times


def test_one_bright_thing_in_the_dark_is_not_taken_for_the_field():
    pixels = np.zeros((100, 100), np.float32)
    pixels[10:30, 10:30] = np.random.default_rng(0).uniform(0.5, 1, (20, 20))
    ((seen, _),) = Resized(32, crop_to_field=True).prepare(Scan(pixels), np.zeros(pixels.shape, np.uint8))
    assert np.mean(seen > 0) < 0.1


def test_a_second_pass_sharpens_an_outline_and_answers_land_where_the_field_is():
    rows, columns = np.indices((200, 300))
    disc = np.hypot(rows - 70, (columns - 210) / 2) < 12
    brighter = nn.Conv2d(1, 1, 1)
    brighter.load_state_dict({"weight": torch.full((1, 1, 1, 1), 3.0), "bias": torch.tensor([-3.0])})
    errors = []
    for close_ups, weight in ((False, 0.5), (True, 0.5), (True, 0.01)):
        view = Resized(32, crop_to_field=True, close_ups=close_ups, close_up_weight=weight)
        model = UNet2D(labels=Labels({"nodule": 1}), network=brighter, view=view, learning_rate=0)
        found = model.eval().label_map(Scan(in_margins(0.2 + 0.6 * disc).astype(np.float32))) == 1
        assert found[in_margins(disc)].mean() > 0.9
        errors.append((found != in_margins(disc)).sum())
    assert errors[1] < 0.7 * min(errors[0], errors[2])
