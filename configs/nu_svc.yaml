# nu bounds the share of margin errors from above, and of support vectors from below.
#   kernelcli train configs/nu_svc.yaml
dataset: {train: breast_cancer, scale: standard, test_size: 0.25}
model:
  type: nu_svc
  nu: 0.15
  probability: true  # adds log-loss and the Brier score
