# Examples:
#   thyroid-dl inspect data=folder data.root=my-scans
#   thyroid-dl inspect data=manifest data.root=cases.csv 'data.labels={thyroid:1,nodule:2}'
defaults:
  - _self_
  - data: phantom

output: null  # By default a new folder under outputs/.
