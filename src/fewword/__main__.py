from fewword.cli.main import main

main()
