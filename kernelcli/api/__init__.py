"""The Python API. Its public names are those that the package `kernelcli` itself exports."""
