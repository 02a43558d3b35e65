# Regression with error bars. The amplitude, length scale and noise are all fitted.
#   kernelcli train configs/gp.yaml --plot gp.png
dataset: {train: sine, rows: 40, noise: 0.2, test_size: 0.25}
kernel: 1 * rbf(length_scale=1)
model: {type: gp, noise: 0.1, optimize: true}
