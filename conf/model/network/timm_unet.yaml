_target_: thyroid_dl.networks.timm_unet.TimmUNet
encoder: ${full_or_cpu:efficientnet_b0.ra_in1k,mobilenetv3_large_100.ra_in1k}
decoder_channels: [96, 48, 32]
pretrained: true
weights: null  # A local file of the encoder's weights, for a machine with no network.
