import pytest
import timm
import torch
from torch import nn

from thyroid_dl.models.networks.activation import ChannelsLastGELU, with_fast_gelu
from thyroid_dl.models.networks.low_rank import LowRankAdapter


def output_and_gradient(network, features):
    features = features.clone().requires_grad_()
    (output := network(features)).square().sum().backward()
    return output, features.grad


def test_the_fast_gelu_changes_no_output_or_gradient():
    torch.manual_seed(0)
    network = timm.create_model("convnext_atto", features_only=False).to(memory_format=torch.channels_last)
    images = torch.randn(2, 3, 64, 64).to(memory_format=torch.channels_last)
    before = output_and_gradient(network, images)
    assert any(isinstance(layer, ChannelsLastGELU) for layer in with_fast_gelu(network).modules())
    torch.testing.assert_close(output_and_gradient(network, images), before)


@pytest.mark.parametrize("layer", [nn.Linear(6, 5), nn.Conv2d(4, 5, 1)])
def test_an_adapter_computes_the_same_in_training_as_merged_into_its_layer(layer):
    torch.manual_seed(0)
    adapter, features = LowRankAdapter(layer, 2), torch.randn(2, 4, 3, 6)
    nn.init.normal_(adapter.up)
    in_training = output_and_gradient(adapter, features)
    torch.testing.assert_close(
        in_training, output_and_gradient(adapter.eval(), features), rtol=1e-4, atol=1e-4
    )
    with torch.autocast("cpu"):
        assert adapter.train()(features).dtype == torch.bfloat16
