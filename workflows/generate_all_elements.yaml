# A few frames for each element of OC20, on artificial fcc slabs. Enough to train a checkpoint that
# accepts any OC20 structure and so to try the pipeline; far too few for its results to be used.
adslabs: 200
seed: 2
max_steps: 4
extra_frames: 3
chemistry:
  hosts: [Na, Al, Si, P, S, Cl, K, Ca, Sc, Ti, V, Cr, Mn, Fe, Co, Ni, Cu, Zn, Ga, Ge, As, Se, Rb,
          Sr, "Y", Zr, Nb, Mo, Tc, Ru, Rh, Pd, Ag, Cd, In, Sn, Sb, Te, Cs, Hf, Ta, W, Re, Os, Ir,
          Pt, Au, Hg, Tl, Pb, Bi, B]
  facets: ["100", "111"]
  surface_cells: [1x1]
  alloy_share: 1
