from spades_train.cli import main

main()
