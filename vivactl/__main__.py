from vivactl.main import main

main()
