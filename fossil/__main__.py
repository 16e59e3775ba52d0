from fossil.cli import main

main()
