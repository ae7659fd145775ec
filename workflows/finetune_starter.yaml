# The starter's correction on real VASP trajectories. See docs/starter.md.
start: taught
finetune:
  replay: [guided, fcc, descents]
  replay_share: 0.8
  steps: 200
  batch_atoms: 256
  batches_per_step: 2
  learning_rate: 2e-4
  warmup_steps: 20
  ema_decay: 0.98
  loss: mae
  energy_weight: 0.3
  fixed_atoms: true
  validate_every: 100
  validation_size: 100
