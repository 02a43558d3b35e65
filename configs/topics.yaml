# Sparse LIBSVM files with a test set. The rows are never made dense.
#   kernelcli train configs/topics.yaml
dataset:
  train: ../data/topics.libsvm
  test: ../data/topics.test.libsvm
kernel: linear
