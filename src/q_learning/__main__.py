from q_learning.cli.app import main

main()
