from partloop.cli import main

main()
