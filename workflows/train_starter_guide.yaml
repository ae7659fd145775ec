# The starter, first round: good enough to show the teacher where it goes wrong. See docs/starter.md.
data: [descents, fcc]
architecture:
  multipole_channels: 16
  basis_size: 20
  basis_width: 0.3
  latent: 128
  hidden: 64
  hidden_layers: 1
  activation: silu
  layers: 4
  repeats: 1
force_field:
  steps: 3000
  batch_atoms: 256
  batches_per_step: 3
  optimiser: muon
  learning_rate: 0.004
  warmup_steps: 100
  weight_decay: 0.05
  ema_decay: 0.99
  loss: mae
  energy_weight: 0.3
  fixed_atoms: true
  validate_every: 500
  validation_size: 600
