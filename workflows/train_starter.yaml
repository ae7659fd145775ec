# The starter's force field, before its correction on real data. See docs/starter.md.
start: guide
data: [guided]
force_field:
  replay: [descents, fcc]
  replay_share: 0.72
  steps: 12000
  batch_atoms: 256
  batches_per_step: 4
  optimiser: muon
  learning_rate: 0.003
  warmup_steps: 200
  weight_decay: 0.05
  ema_decay: 0.998
  loss: mae
  energy_weight: 0.1
  fixed_atoms: true
  validate_every: 500
  validation_size: 400
