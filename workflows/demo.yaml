# relax_and_validate on `mini`, with DFT settings that are too coarse to publish.
name: demo
dataset: mini
relax:
  trajectory: true
qe:
  preset: coarse
