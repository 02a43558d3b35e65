# XOR by hand: no line separates it, but (x·z)² does, with every alpha at 1/8.
#   kernelcli train configs/xor.yaml
#   kernelcli features configs/xor.yaml
#   kernelcli explain configs/xor.yaml --point 0.5,0.5
dataset:
  x: [[1, 1], [-1, -1], [1, -1], [-1, 1]]
  y: [1, 1, -1, -1]
kernel:
  type: poly
  degree: 2
model:
  C: inf  # the hard margin
