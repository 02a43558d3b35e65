# As svr, but the fit chooses the tube so that a share nu of the rows lie outside it.
#   kernelcli train configs/nu_svr.yaml
dataset: {train: diabetes, scale: standard}
model: {type: nu_svr, C: 50, nu: 0.5}
cv: 5
metric: r2
