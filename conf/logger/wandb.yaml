wandb:
  project: thyroid-dl
  online: false  # Offline, nothing leaves the machine until you run `wandb sync`.
