_target_: monai.networks.nets.UNet
spatial_dims: 3
channels: ${full_or_cpu:[16,32,64,128,256],[16,32,64,128]}
strides: ${full_or_cpu:[2,2,2,2],[2,2,2]}
num_res_units: 2
norm: batch
