executor: slurm
minutes: 240   # A job's time limit.
requeues: 100  # How often a job that reaches it is started again.
wait: false
partition: null
account: null
cpus_per_device: 4
memory_gb: 16  # Of a node. Each device is a GPU unless trainer.accelerator=cpu.
sbatch: {}     # Other options, as in +launcher.sbatch.qos=long.
