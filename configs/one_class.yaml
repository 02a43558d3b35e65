# A boundary round most of the rows; predict gives 1 inside it and -1 outside.
#   kernelcli train configs/one_class.yaml --plot one_class.png
dataset: {train: moons, rows: 300, target: none}
kernel: {type: rbf, gamma: 2}
model: {type: one_class, nu: 0.1}
