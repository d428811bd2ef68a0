# Examples:
#   thyroid-dl train experiment=demo
#   thyroid-dl train data=folder data.root=my-scans experiment=cpu output=runs/mine
#   thyroid-dl train model=nodule_unet data=ddti data.root=ddti trainer.max_epochs=50 seed=1
#   thyroid-dl train resume=runs/mine
defaults:
  - _self_
  - data: phantom
  - augment: ultrasound
  - trainer: default
  - logger: csv
  - model: unet2d
  - experiment: null

output: null      # The run folder. By default a new one under outputs/.
seed: 0           # Of the weights, the order of cases and augmentation. data.split_seed draws the splits.
resume: null      # An unfinished run folder to go on with.
trust: false      # Let the run to be resumed name any code.
cpu_sized: false  # Take the model's smaller sizes. experiment=cpu sets it.
