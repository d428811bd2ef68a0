defaults: [unet2d, _self_]

name: nodule_unet
training:
  max_epochs: ${full_or_cpu:150,60}  # Nodules vary more than the gland does, and gain for longer.
