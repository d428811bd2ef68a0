# Any MONAI network: set model.network._target_, and add its other arguments with +model.network.NAME=VALUE.
_target_: monai.networks.nets.SegResNet
spatial_dims: 2
