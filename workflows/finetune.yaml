# Improve a potential with DFT results: catflow train finetune --from-campaign NAME
start: starter
held_out_share: 0.2
finetune:
  steps: 300
  batch_atoms: 128
  learning_rate: 3e-4
  warmup_steps: 20
  ema_decay: 0.98
  loss: mae
  energy_weight: 0.3
  fixed_atoms: true
  validate_every: 100
