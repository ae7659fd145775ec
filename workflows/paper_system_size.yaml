# The paper's Figure 5: the cost of a force call against the number of atoms.
experiment: system_size
atoms: [16, 32, 64, 128, 256, 512, 1024]
