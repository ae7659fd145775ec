# The starter's data, part 3: minima that its first round finds, with the teacher's labels around them.
adslabs: 4000
adslabs_per_shard: 250
seed: 20
guide: guide
fmax: 0.04
max_steps: 60
rattled_frames: 2
crystals: {max_atoms: 40, width: [4.5, 8]}
