from vivad.main import main

main()
