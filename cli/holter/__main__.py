from holter.main import main

main()
