# Written by fewword. An upgrade keeps your commands, and any stages that you add.
stages:
  ingest:
    cmd: fewword stage ingest
    deps:
      - data/text
      - data/sample
    params:
      - ingest
      - revisions.yaml: [ingest]
    outs:
      - outputs/ingest
  corpus:
    cmd: fewword stage corpus
    deps:
      - outputs/ingest/text.parquet
      - data/vectors
    params:
      - revisions.yaml: [corpus]
    outs:
      - outputs/corpus
  vectors:
    cmd: fewword stage vectors
    deps:
      - outputs/corpus
      - data/vectors
    params:
      - vectors
      - revisions.yaml: [vectors]
    outs:
      - outputs/vectors
  episodes:
    cmd: fewword stage episodes
    deps:
      - outputs/corpus
      - outputs/vectors
      - data/benchmarks
    params:
      - episodes
      - revisions.yaml: [episodes]
    outs:
      - outputs/episodes
  contexts:
    cmd: fewword stage contexts
    deps:
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
    params:
      - contexts
      - revisions.yaml: [contexts]
    outs:
      - outputs/contexts
  train-words:
    cmd: fewword stage train-words
    deps:
      - outputs/ingest/text.parquet
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
    params:
      - train-words
      - revisions.yaml: [train-words]
    outs:
      - outputs/train-words
  adapt-words:
    cmd: fewword stage adapt-words
    deps:
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
      - data/benchmarks
      - data/domain
      - data/sample
    params:
      - adapt-words
      - ingest
      - revisions.yaml: [adapt-words]
    outs:
      - outputs/adapt-words
  evaluate-words:
    cmd: fewword stage evaluate-words
    deps:
      - outputs/ingest/text.parquet
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/adapt-words
      - data/benchmarks
    params:
      - evaluate-words
      - revisions.yaml: [evaluate-words]
    outs:
      - outputs/evaluate-words
  extend:
    cmd: fewword stage extend
    deps:
      - outputs/adapt-words/model
      - data/domain
      - data/text
      - data/sample
      - data/vectors
    params:
      - extend
      - ingest
      - revisions.yaml: [extend]
    outs:
      - outputs/extend
  report-words:
    cmd: fewword stage report-words
    deps:
      - outputs/evaluate-words
    params:
      - revisions.yaml: [report-words]
    outs:
      - outputs/report-words
  register-words:
    cmd: fewword stage register-words
    always_changed: true # a side effect, which DVC cannot cache; it adds no version for a model that is there
    deps:
      - outputs/adapt-words/model
      - outputs/evaluate-words
      - outputs/report-words
  train-tagger:
    cmd: fewword stage train-tagger
    deps:
      - data/labelled
      - data/corrections
      - data/sample
      - outputs/vectors
    params:
      - train-tagger
      - revisions.yaml: [train-tagger]
    outs:
      - outputs/train-tagger
  evaluate-tagger:
    cmd: fewword stage evaluate-tagger
    deps:
      - data/labelled
      - data/sample
      - outputs/train-tagger
    params:
      - evaluate-tagger
      - revisions.yaml: [evaluate-tagger]
    outs:
      - outputs/evaluate-tagger
  report-tagger:
    cmd: fewword stage report-tagger
    deps:
      - outputs/evaluate-tagger
    params:
      - revisions.yaml: [report-tagger]
    outs:
      - outputs/report-tagger
  register-tagger:
    cmd: fewword stage register-tagger
    always_changed: true
    deps:
      - outputs/train-tagger
      - outputs/evaluate-tagger
      - outputs/report-tagger
  train-sentences:
    cmd: fewword stage train-sentences
    deps:
      - outputs/ingest/text.parquet
      - outputs/corpus
      - outputs/vectors
    params:
      - train-sentences
      - revisions.yaml: [train-sentences]
    outs:
      - outputs/train-sentences
  evaluate-sentences:
    cmd: fewword stage evaluate-sentences
    deps:
      - outputs/ingest/text.parquet
      - outputs/corpus
      - outputs/train-sentences
      - data/benchmarks
    params:
      - evaluate-sentences
      - revisions.yaml: [evaluate-sentences]
    outs:
      - outputs/evaluate-sentences
  report-sentences:
    cmd: fewword stage report-sentences
    deps:
      - outputs/evaluate-sentences
    params:
      - revisions.yaml: [report-sentences]
    outs:
      - outputs/report-sentences
  register-sentences:
    cmd: fewword stage register-sentences
    always_changed: true
    deps:
      - outputs/train-sentences
      - outputs/evaluate-sentences
      - outputs/report-sentences
  train-tokens:
    cmd: fewword stage train-tokens
    deps:
      - data/domain
      - data/text
      - data/sample
    params:
      - train-tokens
      - ingest
      - revisions.yaml: [train-tokens]
    outs:
      - outputs/train-tokens
  evaluate-tokens:
    cmd: fewword stage evaluate-tokens
    deps:
      - data/domain
      - data/text
      - data/sample
      - outputs/train-tokens
    params:
      - revisions.yaml: [evaluate-tokens]
    outs:
      - outputs/evaluate-tokens
  report-tokens:
    cmd: fewword stage report-tokens
    deps:
      - outputs/evaluate-tokens
    params:
      - revisions.yaml: [report-tokens]
    outs:
      - outputs/report-tokens
  register-tokens:
    cmd: fewword stage register-tokens
    always_changed: true
    deps:
      - outputs/train-tokens
      - outputs/evaluate-tokens
      - outputs/report-tokens
  documents:
    cmd: fewword stage documents
    deps:
      - data/documents
      - data/sample
    params:
      - documents
      - revisions.yaml: [documents]
    outs:
      - outputs/documents
  train-glossary:
    cmd: fewword stage train-glossary
    deps:
      - outputs/documents
      - data/glossary
      - data/domain
      - data/text
      - data/sample
    params:
      - train-glossary
      - ingest
      - revisions.yaml: [train-glossary]
    outs:
      - outputs/train-glossary
  evaluate-glossary:
    cmd: fewword stage evaluate-glossary
    deps:
      - outputs/train-glossary
    params:
      - revisions.yaml: [evaluate-glossary]
    outs:
      - outputs/evaluate-glossary
  report-glossary:
    cmd: fewword stage report-glossary
    deps:
      - outputs/evaluate-glossary
    params:
      - revisions.yaml: [report-glossary]
    outs:
      - outputs/report-glossary
  register-glossary:
    cmd: fewword stage register-glossary
    always_changed: true
    deps:
      - outputs/train-glossary
      - outputs/evaluate-glossary
      - outputs/report-glossary
  train-index:
    cmd: fewword stage train-index
    deps:
      - outputs/documents
      - outputs/train-glossary
    params:
      - train-index
      - revisions.yaml: [train-index]
    outs:
      - outputs/train-index:
          persist: true # The next build takes its vectors from this one.
  evaluate-index:
    cmd: fewword stage evaluate-index
    deps:
      - data/queries
      - outputs/train-index
    params:
      - revisions.yaml: [evaluate-index]
    outs:
      - outputs/evaluate-index
  report-index:
    cmd: fewword stage report-index
    deps:
      - outputs/evaluate-index
    params:
      - revisions.yaml: [report-index]
    outs:
      - outputs/report-index
  register-index:
    cmd: fewword stage register-index
    always_changed: true
    deps:
      - outputs/train-index
      - outputs/evaluate-index
      - outputs/report-index

metrics:
  - outputs/evaluate-words/metrics.json
  - outputs/evaluate-tagger/metrics.json
  - outputs/evaluate-sentences/metrics.json
  - outputs/evaluate-tokens/metrics.json
  - outputs/evaluate-glossary/metrics.json
  - outputs/evaluate-index/metrics.json

plots:
  - Words training loss:
      x: step
      y:
        outputs/train-words/curve.csv: loss
  - Words dev MRR:
      x: step
      y:
        outputs/train-words/curve.csv: dev_mrr
  - Words MRR by number of contexts:
      x: k
      y:
        outputs/evaluate-words/mrr.csv: [hice, a_la_carte]
  - Tagger training loss:
      x: step
      y:
        outputs/train-tagger/curve.csv: loss
  - Sentences training loss:
      x: step
      y:
        outputs/train-sentences/curve.csv: loss
