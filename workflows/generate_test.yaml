# Adslabs of all elements with the teacher's own minima. The starter is neither trained nor tuned on them.
adslabs: 50
adslabs_per_shard: 25
seed: 30
fmax: 0.03
max_steps: 150
