from benchmarks.stage import main

main("words")
