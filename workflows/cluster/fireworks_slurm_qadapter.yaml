# The queue adapter of FireWorks' CPU worker: ~/.catflow/fireworks/cpu/my_qadapter.yaml, which
# `catflow cluster init` writes. Launch it with `qlaunch --reserve`, or every job gets the same size.
_fw_name: CommonAdapter
_fw_q_type: SLURM
# The worker's file has `category: cpu`. The GPU worker's has `category: gpu`.
rocket_launch: rlaunch -l ~/.catflow/fireworks/my_launchpad.yaml -w ~/.catflow/fireworks/cpu/my_fworker.yaml singleshot
queue: compute          # the partition
account: my-project
qos: normal
nodes: 1                # each job replaces these two, and adds its walltime
ntasks: 1
mem_per_cpu: 2G
pre_rocket: |
  module load quantum-espresso
  source ~/catflow/.venv/bin/activate
  export CATFLOW_MPI_LAUNCHER="srun -n"
  export CATFLOW_RUNS=/scratch/me/catflow/runs
