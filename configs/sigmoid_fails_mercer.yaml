# tanh(x·z) is no dot product in any feature space: on these three points it has a negative eigenvalue.
#   kernelcli gram configs/sigmoid_fails_mercer.yaml
dataset:
  x: [[1], [2], [3]]
kernel: sigmoid(gamma=1, coef0=0)
