# Three methods on five data sets. Each is tuned on inner folds, and scored on the same outer ones.
#   kernelcli compare configs/compare.yaml
dataset: {scale: standard}
sweep:
  grid: {model.C: [0.1, 1, 10], kernel.gamma: [0.01, 0.1, 1]}   # linear has no gamma, and skips it
compare:
  datasets:
    - iris
    - wine
    - {train: moons, noise: 0.3}
    - {train: circles, noise: 0.2}
    - {train: ../data/pumps.csv, ignore: pump_id, name: pumps}
  methods:
    linear: {kernel: linear}
    rbf: {kernel: rbf}
    untuned rbf: {kernel: rbf, sweep: none}
cv: {folds: 5, repeats: 2}
