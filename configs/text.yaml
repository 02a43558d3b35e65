# One model on a review's words and on how late the parcel was.
#   kernelcli train configs/text.yaml
#   kernelcli explain configs/text.yaml --point '"The lamp feels flimsy, and it leaks",0'
dataset: {train: ../data/reviews.csv, target: outcome, scale: standard}
kernel: words(columns=[body]) + 0.5 * rbf
model: {type: svc, C: 10}
cv: 5
