# A property of molecules, from their SMILES. It needs RDKit, the extra `chem`.
#   kernelcli train configs/molecules.yaml
#   kernelcli explain configs/molecules.yaml --point 'OCCc1ccccc1'
dataset: {train: ../data/molecules.csv, target: logp}
kernel: morgan(radius=1)
model: {type: ridge, lambda: 0.1}
cv: 5
