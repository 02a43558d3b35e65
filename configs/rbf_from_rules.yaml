# rbf(gamma=0.5), built from the linear kernel by rules that each keep a kernel valid.
#   kernelcli gram configs/rbf_from_rules.yaml
dataset: xor
kernel:
  type: outer              # f(x) · K · f(z)
  f: exp(-0.5 * norm**2)
  kernel:
    type: exp
    kernel: linear
