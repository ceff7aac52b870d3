from spades_app.cli import main

main()
