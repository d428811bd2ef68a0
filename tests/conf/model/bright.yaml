name: bright
_target_: bright_model.Bright
labels: [thyroid]
