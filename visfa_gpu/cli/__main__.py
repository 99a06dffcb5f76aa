from visfa_gpu.cli import main

main()
