# The paper's sample judged by VASP: as in Table 2, with the long budget, and continued by VASP.
dataset: ood_both
sample: 1000
validate:
  code: vasp
variants:
  two_stage: {relax.protocol: paper_two_stage, paper: vasp_two_stage}
  long: {relax.protocol: paper_two_stage_long}
  hybrid: {relax.protocol: paper_two_stage, validate.continuation: native, paper: vasp_hybrid}
