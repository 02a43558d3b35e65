# Two columns, so --plot shows the true decision regions and margins.
#   kernelcli train configs/moons.yaml --plot moons.png
dataset:
  train: moons
  rows: 300
  noise: 0.2
  test_size: 0.25
kernel: {type: rbf, gamma: 2}
model: {C: 5}
seed: 1
