# A spreadsheet's export, with a kernel for each kind of column.
#   kernelcli train configs/pumps.yaml
dataset:
  train: ../data/pumps.csv  # relative to this file
  target: state
  positive: worn
  ignore: [pump_id, installed]
  scale: standard
kernel:
  type: sum
  terms:
    - {type: rbf, gamma: 0.3, columns: [pressure_bar, flow_l_h, vibration_mm_s]}
    - 0.5 * linear(columns=[seal])  # all of its one-hot features
model:
  C: 3
  class_weight: balanced
cv: 5
metric: f1
