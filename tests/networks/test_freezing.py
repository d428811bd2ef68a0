import pytest

from thyroid_dl.networks.timm_unet import TimmUNet


@pytest.mark.parametrize("encoder", ["test_efficientnet", "test_vit", "hrnet_w18_small"])
def test_freezing_a_first_stage_leaves_most_of_any_encoder_to_learn(encoder):
    weights = list(TimmUNet(1, 1, encoder, [8], pretrained=False, frozen_stages=1).encoder.parameters())
    assert sum(weight.requires_grad for weight in weights) > len(weights) / 2
