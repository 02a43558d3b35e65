# Two circles that no line separates come apart along a principal component in feature space.
#   kernelcli train configs/pca.yaml --plot pca.png
dataset: {train: circles, rows: 300, noise: 0.04}
kernel: {type: rbf, gamma: 3}
model: {type: pca, components: 4}
