# The starter's Easy Potential, from the weights of its force field. See docs/starter.md.
start: taught
data: [guided, fcc]
easy:
  steps: 1500
  batch_atoms: 256
  batches_per_step: 2
  optimiser: muon
  learning_rate: 0.002
  warmup_steps: 50
  weight_decay: 0.05
  ema_decay: 0.99
  loss: mae
  energy_weight: 0
  noise: 0.1
  varied: true
  validate_every: 250
