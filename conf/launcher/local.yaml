# Jobs as Slurm would get them, run as processes of this machine.
executor: local
minutes: 1440  # A job's time limit.
requeues: 100  # How often a job that reaches it is started again.
wait: true
