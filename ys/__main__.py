from ys.cli.main import main

main()
