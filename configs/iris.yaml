# Three classes, one against one, scored by repeated cross-validation.
#   kernelcli train configs/iris.yaml
dataset:
  train: iris
  scale: standard  # fitted inside each fold
kernel: rbf
model: {C: 10}
cv: {folds: 5, repeats: 3}
