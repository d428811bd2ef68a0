_target_: thyroid_dl.networks.timm_unet.TimmUNet
encoder: ${full_or_cpu:convnext_tiny.fb_in1k,convnext_pico.d1_in1k}
decoder_channels: ${full_or_cpu:[128,64,32],[64,32]}
pretrained: true
weights: null  # A local file of the encoder's weights, for a machine with no network.
