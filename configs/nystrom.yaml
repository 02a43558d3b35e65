# The exact Gram matrix of these rows would take 20 GB. Raise `rows` to a million: time grows in proportion.
#   kernelcli train configs/nystrom.yaml
dataset: {train: checkerboard, rows: 50000, test_size: 0.1}
kernel: {type: rbf, gamma: 4}
model: {type: ridge, lambda: 0.1}
approximation: {type: nystrom, rank: 300}  # or fourier
