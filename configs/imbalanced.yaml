# Few bearings are faulty, and missing one costs ten times as much as a needless inspection.
#   kernelcli train configs/imbalanced.yaml
dataset: {train: ../data/bearings.csv, ignore: serial, positive: faulty, scale: standard}
model:
  type: svc
  probability: true
  costs: {faulty: 10, sound: 1}
  tol: 1e-6   # rows close to the threshold then fall on the same side on any processor
cv: 5
