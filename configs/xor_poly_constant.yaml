# (x·z + 1)² adds linear and constant features to the square ones, and still solves XOR.
#   kernelcli train configs/xor_poly_constant.yaml
#   kernelcli features configs/xor_poly_constant.yaml
dataset: xor
kernel: series(linear, coefficients=[1, 2, 1])  # the same as poly(degree=2, coef0=1)
