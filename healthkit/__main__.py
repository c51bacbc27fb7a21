from healthkit._cli import main

main()
