#!/bin/sh
# One CSV row a fit, from a plain loop: examples/loop.sh configs/iris.yaml > results.csv
set -eu
header=
for kernel in linear rbf; do
  for C in 1 10; do
    kernelcli train "$1" --kernel "$kernel" --C "$C" --format csv $header
    header=--no-header
  done
done
