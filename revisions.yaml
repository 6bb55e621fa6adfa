# Written by fewword; do not edit. DVC cannot hash an installed package, so a stage reruns when its number here changes.
ingest: 2
corpus: 1
vectors: 1
episodes: 1
contexts: 1
train-words: 1
adapt-words: 1
evaluate-words: 1
extend: 1
report-words: 1
train-tagger: 1
evaluate-tagger: 1
report-tagger: 1
train-sentences: 1
evaluate-sentences: 1
report-sentences: 1
