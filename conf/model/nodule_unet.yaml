defaults: [unet2d, _self_]

name: nodule_unet
view:
  close_ups: true
mirror: ${full_or_cpu:true,false}  # It adds little to the second pass, and doubles the time.
