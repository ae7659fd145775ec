# The starter's data, part 2: small cells of Al, Cu, Pt and their alloys, which a laptop's DFT can do.
# The six combinations of `mini` are always left out; those below form `generate_tuning`.
adslabs: 600
seed: 0
rattled_frames: 6
fcc:
  hosts: [Al, Cu, Pt]
  facets: ["100", "100", "111", "111", "110"]
  surface_cells: [1x1, 1x1, 1x1, 2x1, 2x1, 2x1, c2x2, c2x2, r3, 2x2]
  adsorbates: [H, H, H, O, O, O, CO, CO, CO, OH, OH, OH, C, N, NO, CH, NH, OH2]
  alloy_share: 0.35
  exclude: [H/Pt(100), O/Pt(111), CO/Cu(100), OH/Cu(111), OH/Al(100)]
