# Relax each structure with a learned potential, then compare the result with its reference
# geometry by two pw.x single points. Change any key with `--set`, as in `--set qe.ecutwfc=60`.
relax:
  potential: starter
  protocol: two_stage
qe:
  preset: oc20
