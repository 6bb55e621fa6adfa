from benchmarks.stage import main

main("tokens", "tokens-")
