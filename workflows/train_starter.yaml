# The starter: a small network that learns from little data. docs/potentials.md gives the commands.
architecture:
  basis_size: 24
  basis_width: 0.25
  latent: 64
  hidden: 64
  hidden_layers: 1
  activation: silu
  layers: 3
  repeats: 1
  multipole_channels: 8
first: force_field
force_field:
  steps: 9000
  batch_atoms: 128
  optimiser: muon
  learning_rate: 0.006
  warmup_steps: 200
  weight_decay: 0.1
  ema_decay: 0.99
  loss: mae
  energy_weight: 0.3
  fixed_atoms: true
  validate_every: 1000
easy:
  steps: 1500
  batch_atoms: 128
  optimiser: muon
  learning_rate: 0.003
  warmup_steps: 50
  weight_decay: 0.1
  ema_decay: 0.99
  loss: mae
  energy_weight: 0.1
  noise: 0.2
  vary_noise: true
  validate_every: 250
