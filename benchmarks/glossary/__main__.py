from benchmarks.stage import main

if __name__ == "__main__":
    main("glossary", "glossary-")
