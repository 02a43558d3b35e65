# Six points that a line separates. Only the closest two are support vectors, each with alpha = 0.4.
#   kernelcli train configs/line.yaml
#   kernelcli train configs/line.yaml --trace
dataset:
  x: [[3, 2], [4, 3], [3, 4], [1, 1], [0, 2], [0, 0]]
  y: [1, 1, 1, -1, -1, -1]
kernel: linear
model:
  C: inf  # the hard margin
