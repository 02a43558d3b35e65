# A kernel on things that are not vectors: the file is the matrix.
#   kernelcli train configs/precomputed.yaml
#   kernelcli gram configs/precomputed.yaml
dataset: ../data/word_overlap.csv
kernel: precomputed
cv: 3
