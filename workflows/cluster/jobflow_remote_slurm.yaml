# A jobflow-remote project for a Slurm cluster that you reach by ssh. On the login node itself,
# `catflow cluster init` writes one for you. Save it as ~/.jfremote/catflow.yaml, readable only by you.
name: catflow
workers:
  gpu:                                  # ML jobs
    type: remote                        # `local` on the login node
    host: login.cluster.example         # or a name in ~/.ssh/config
    scheduler_type: slurm
    work_dir: /scratch/me/catflow/jobflow-remote
    max_jobs: 200                       # queued or running at once
    pre_run: |                          # the same catflow version as on your machine
      source ~/catflow/.venv/bin/activate
      export CATFLOW_RUNS=/scratch/me/catflow/runs
    resources:                          # catflow adds the time
      partition: gpu
      account: my-project
      nodes: 1
      ntasks: 1
      cpus_per_task: 4
      gres: gpu:1
  cpu:                                  # DFT jobs
    type: remote
    host: login.cluster.example
    scheduler_type: slurm
    work_dir: /scratch/me/catflow/jobflow-remote
    max_jobs: 200
    pre_run: |
      module load quantum-espresso      # else the pw.x of `catflow setup`, which stays on one node
      source ~/catflow/.venv/bin/activate
      export CATFLOW_MPI_LAUNCHER="srun -n"
      export CATFLOW_RUNS=/scratch/me/catflow/runs    # a job that is tried again resumes from here
    resources:                          # catflow adds nodes, ntasks and the time
      partition: compute
      account: my-project
queue:
  store:
    type: MongoStore
    uri: mongodb://me:PASSWORD@db.example:27017/catflow?tls=true
    database: catflow
    collection_name: jf_me_jobs
    mongoclient_kwargs: {journal: true}
  flows_collection: jf_me_flows         # a runner takes every job in its queue, so share none of these
  auxiliary_collection: jf_me_auxiliary
  batches_collection: jf_me_batches
jobstore:
  docs_store:
    type: MongoStore
    uri: mongodb://me:PASSWORD@db.example:27017/catflow?tls=true
    database: catflow
    collection_name: outputs
    mongoclient_kwargs: {journal: true}
runner:                                 # in seconds; the defaults are 30
  delay_checkout: 5
  delay_check_run_status: 5
  delay_advance_status: 5
metadata:
  catflow:                              # without cores_per_node, every job gets its worker's resources
    cores_per_node: 128
    max_nodes: 2
    max_hours: 24
