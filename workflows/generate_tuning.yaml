# A test set for small fcc slabs: five surface-adsorbate
# combinations that are neither in `generate_fcc` nor in `mini`.
adslabs: 30
seed: 1
rattled_frames: 4
fcc:
  hosts: [Al, Cu, Pt]
  surface_cells: [1x1, 2x1, 2x1, c2x2, 2x2]
  alloy_share: 0
  only: [H/Pt(100), O/Pt(111), CO/Cu(100), OH/Cu(111), OH/Al(100)]
