# Errors inside the tube cost nothing, so only the rows outside it are support vectors.
#   kernelcli train configs/svr.yaml --plot svr.png
dataset: {train: sine, rows: 120, noise: 0.15}
model: {type: svr, C: 10, epsilon: 0.2}
cv: 5
