from vivad.app.main import main

main()
