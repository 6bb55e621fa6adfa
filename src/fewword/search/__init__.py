"""Search: building an index, querying it, scoring it against judgements, and the map."""
