_target_: monai.networks.nets.UNet
spatial_dims: 2
channels: [16, 32, 64, 128, 256]
strides: [2, 2, 2, 2]
num_res_units: 2
norm: batch
