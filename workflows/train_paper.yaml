# The two networks of "Learned Force Fields Are Ready For Ground State Catalyst Discovery", which
# took 16 TPUs. Get the data with: catflow data fetch is2re_all id s2ef_all s2ef_val_id
# The default `architecture` is the paper's; `fade_edges: false` gives its hard cap too.
first: easy
easy: &paper
  data: [is2re_all]
  validation: [id]
  steps: 250000
  batch_atoms: 1024
  batches_per_step: 16
  precision: bfloat16
  optimiser: adam
  learning_rate: 1e-4
  warmup_steps: 100000
  decay_steps: 5000000
  ema_decay: 0.9999
  loss: mse
  noise: 0.5
  validate_every: 5000
  patience: 20
force_field:
  <<: *paper
  data: [s2ef_all]
  validation: [s2ef_val_id]
  steps: 2000000
