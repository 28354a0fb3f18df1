from gpubench.cli.app import main

main()
