from kernelcli.cli import main

main()
