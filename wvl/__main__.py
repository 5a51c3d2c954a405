from wvl.cli import main

main()
