from situated.cli.main import main

main()
