# A kernel that counts the hats that two points both lie under: K(2, 2.2) = 3, K(2, 3) = 2, K(2, 7) = 0.
#   kernelcli gram configs/tophat.yaml
#   kernelcli features configs/tophat.yaml
dataset:
  x: [[2], [2.2], [3], [7]]
kernel: tophat(count=10, low=0, high=9, width=3)
