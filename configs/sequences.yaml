# DNA with a motif that shifts and mutates, read from FASTA. `features` with spectrum names its k-mers.
#   kernelcli train configs/sequences.yaml
#   kernelcli features configs/sequences.yaml --kernel 'spectrum(k=5)'
dataset: ../data/sites.fasta
kernel: normalize(gapped(length=8, k=6, reverse_complement=true))
model: {type: svc, C: 10}
cv: 5
