# A length scale for each column is learned from the training rows, and shows which columns matter.
#   kernelcli train configs/learned.yaml
dataset: {train: diabetes, test_size: 0.25}
kernel: matern(nu=1.5, length_scale=learn)
model: gp
