defaults:
  - unet2d
  - _self_
  - override network: larger_timm_unet

name: nodule_unet
view:
  close_ups: true
encoder_rate_share: ${if_else:${oc.select:model.network.pretrained,false},${full_or_cpu:0.05,0.1},1.0}
cosine_decay: true  # Nodules take longer to learn than the gland, and a long average lags behind.
averaging_share: 0.05
averaging_from: 0.0
training:
  max_epochs: ${full_or_cpu:100,9}
