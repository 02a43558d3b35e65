# Probabilities straight from the model, with no calibration step.
#   kernelcli train configs/logistic.yaml
dataset: {train: wine, scale: standard}
model: {type: logistic, C: 10}
cv: 5
metric: log_loss
