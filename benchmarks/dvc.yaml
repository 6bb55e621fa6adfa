# The models against their peers. The results pages in docs/ say what to fetch first; no part of a nightly run.
stages:
  fasttext:
    wdir: ..
    cmd: python -m benchmarks.words fasttext
    deps:
      - benchmarks/words/fasttext.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - data/benchmarks
    outs:
      - outputs/benchmarks/fasttext
  comparison:
    wdir: ..
    cmd: python -m benchmarks.words comparison
    deps:
      - benchmarks/words/comparison.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
      - outputs/benchmarks/fasttext
      - data/benchmarks
      - benchmarks/words/skipgram_updates.py
    outs:
      - outputs/benchmarks/comparison
  adaptation:
    wdir: ..
    cmd: python -m benchmarks.words adaptation
    deps:
      - benchmarks/words/adaptation.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
      - data/domain/biomedical
      - data/domain/tweets
      - data/benchmarks
    params:
      - adapt-words
    outs:
      - outputs/benchmarks/adaptation
  downstream:
    wdir: ..
    cmd: python -m benchmarks.words downstream
    deps:
      - benchmarks/words/downstream.py
      - outputs/train-words/model
      - outputs/benchmarks/fasttext
      - outputs/benchmarks/adaptation
      - data/benchmarks
      - benchmarks/words/tagging.py
    outs:
      - outputs/benchmarks/downstream
  groups:
    wdir: ..
    cmd: python -m benchmarks.words groups
    deps:
      - benchmarks/words/groups.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
    outs:
      - outputs/benchmarks/groups
  ranking:
    wdir: ..
    cmd: python -m benchmarks.words ranking
    deps:
      - benchmarks/words/ranking.py
      - src/fewword/compare
      - data/domain/reddit
    outs:
      - outputs/benchmarks/ranking
  tables:
    wdir: ..
    cmd: python -m benchmarks.words tables
    deps:
      - benchmarks/words/tables.py
      - outputs/benchmarks/comparison
      - outputs/benchmarks/downstream
      - outputs/benchmarks/groups
    outs:
      - outputs/benchmarks/tables
  written:
    wdir: ..
    cmd: python -m benchmarks.words written
    deps:
      - benchmarks/words/written.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
      - data/domain/biomedical
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/written
  encoder:
    wdir: ..
    cmd: python -m benchmarks.words encoder
    deps:
      - benchmarks/words/encoder.py
      - outputs/ingest/text.parquet
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/encoder
  tokens-threshold:
    wdir: ..
    cmd: python -m benchmarks.tokens threshold
    deps:
      - benchmarks/tokens/threshold.py
      - benchmarks/tokens/common.py
      - data/benchmarks
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/tokens-threshold
  tokens-long_forms:
    wdir: ..
    cmd: python -m benchmarks.tokens long_forms
    deps:
      - benchmarks/tokens/long_forms.py
      - benchmarks/tokens/common.py
      - data/benchmarks
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/tokens-long_forms
  tokens-tweets:
    wdir: ..
    cmd: python -m benchmarks.tokens tweets
    deps:
      - benchmarks/tokens/tweets.py
      - benchmarks/tokens/common.py
      - data/benchmarks
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/tokens-tweets
  tokens-rare_words:
    wdir: ..
    cmd: python -m benchmarks.tokens rare_words
    deps:
      - benchmarks/tokens/rare_words.py
      - benchmarks/tokens/common.py
      - data/benchmarks
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/tokens-rare_words
  tokens-code_names:
    wdir: ..
    cmd: python -m benchmarks.tokens code_names
    deps:
      - benchmarks/tokens/code_names.py
      - benchmarks/tokens/searching.py
      - benchmarks/tokens/common.py
      - data/benchmarks
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/tokens-code_names
  tokens-no_harm:
    wdir: ..
    cmd: python -m benchmarks.tokens no_harm
    deps:
      - benchmarks/tokens/no_harm.py
      - benchmarks/tokens/searching.py
      - benchmarks/tokens/common.py
      - data/benchmarks
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/tokens-no_harm
  glossary-quality:
    wdir: ..
    cmd: python -m benchmarks.glossary quality
    deps:
      - benchmarks/glossary/quality.py
      - benchmarks/glossary/baselines.py
      - benchmarks/glossary/sets.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/glossary-quality
  glossary-speed:
    wdir: ..
    cmd: python -m benchmarks.glossary speed
    deps:
      - benchmarks/glossary/speed.py
      - data/text
    outs:
      - outputs/benchmarks/glossary-speed
  tagger-comparison:
    wdir: ..
    cmd: python -m benchmarks.tagger comparison
    deps:
      - benchmarks/tagger/comparison.py
      - benchmarks/tagger/sets.py
      - outputs/train-words/model
      - data/benchmarks
    outs:
      - outputs/benchmarks/tagger-comparison
  tagger-tables:
    wdir: ..
    cmd: python -m benchmarks.tagger tables
    deps:
      - benchmarks/tagger/tables.py
      - outputs/benchmarks/tagger-comparison
    outs:
      - outputs/benchmarks/tagger-tables
  tagger-pretrained:
    wdir: ..
    cmd: python -m benchmarks.tagger pretrained
    deps:
      - benchmarks/tagger/pretrained.py
      - benchmarks/tagger/sets.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/tagger-pretrained
  tagger-classes:
    wdir: ..
    cmd: python -m benchmarks.tagger classes
    deps:
      - benchmarks/tagger/classes.py
      - src/fewword/tagger
      - data/benchmarks
    params:
      - evaluate-words
    outs:
      - outputs/benchmarks/tagger-classes
  tagger-tuning:
    wdir: ..
    cmd: python -m benchmarks.tagger tuning
    deps:
      - benchmarks/tagger/tuning.py
      - benchmarks/tagger/sets.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/tagger-tuning
  tagger-joined:
    wdir: ..
    cmd: python -m benchmarks.tagger joined
    deps:
      - benchmarks/tagger/joined.py
      - benchmarks/tagger/sets.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/tagger-joined
  tagger-speed:
    wdir: ..
    cmd: python -m benchmarks.tagger speed
    deps:
      - benchmarks/tagger/speed.py
      - benchmarks/tagger/sets.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/tagger-speed
  search-baselines:
    wdir: ..
    cmd: python -m benchmarks.search baselines
    deps:
      - benchmarks/search/baselines.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/search-baselines
  search-indexes:
    wdir: ..
    cmd: python -m benchmarks.search indexes
    deps:
      - benchmarks/search/indexes.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/search-indexes
  search-quality:
    wdir: ..
    cmd: python -m benchmarks.search quality
    deps:
      - benchmarks/search/quality.py
      - src/fewword/search
      - outputs/benchmarks/search-baselines
      - outputs/benchmarks/search-indexes
    outs:
      - outputs/benchmarks/search-quality
  search-glossary:
    wdir: ..
    cmd: python -m benchmarks.search glossary
    deps:
      - benchmarks/search/glossary.py
      - src/fewword/search
      - outputs/benchmarks/search-indexes
    outs:
      - outputs/benchmarks/search-glossary
  search-typos:
    wdir: ..
    cmd: python -m benchmarks.search typos
    deps:
      - benchmarks/search/typos.py
      - src/fewword/search
      - outputs/benchmarks/search-indexes
    outs:
      - outputs/benchmarks/search-typos
  search-adding:
    wdir: ..
    cmd: python -m benchmarks.search adding
    deps:
      - benchmarks/search/adding.py
      - src/fewword/search
      - data/domain
    outs:
      - outputs/benchmarks/search-adding
  search-encoders:
    wdir: ..
    cmd: python -m benchmarks.search encoders
    deps:
      - benchmarks/search/encoders.py
      - data/benchmarks
    outs:
      - outputs/benchmarks/search-encoders
  search-speed:
    wdir: ..
    cmd: python -m benchmarks.search speed
    deps:
      - benchmarks/search/speed.py
      - data/benchmarks
      - data/domain
    outs:
      - outputs/benchmarks/search-speed
  search-scale:
    wdir: ..
    cmd: python -m benchmarks.search scale
    deps:
      - benchmarks/search/scale.py
    outs:
      - outputs/benchmarks/search-scale
  sentences-objectives:
    wdir: ..
    cmd: python -m benchmarks.sentences objectives
    deps:
      - benchmarks/sentences/objectives.py
      - outputs/corpus
      - outputs/vectors
      - data/benchmarks
    outs:
      - outputs/benchmarks/sentences-objectives
  sentences-comparison:
    wdir: ..
    cmd: python -m benchmarks.sentences comparison
    deps:
      - benchmarks/sentences/comparison.py
      - outputs/corpus
      - outputs/train-sentences/model
      - outputs/train-words/model
      - data/benchmarks
    outs:
      - outputs/benchmarks/sentences-comparison
  sentences-speed:
    wdir: ..
    cmd: python -m benchmarks.sentences speed
    deps:
      - benchmarks/sentences/speed.py
      - outputs/ingest
      - outputs/train-sentences/model
    outs:
      - outputs/benchmarks/sentences-speed
  speed-store:
    wdir: ..
    cmd: python -m benchmarks.speed store
    deps:
      - benchmarks/speed/store.py
      - data/text
    outs:
      - outputs/benchmarks/speed-store
  speed-reading:
    wdir: ..
    cmd: python -m benchmarks.speed reading
    deps:
      - benchmarks/speed/reading.py
    outs:
      - outputs/benchmarks/speed-reading
  speed-extending:
    wdir: ..
    cmd: python -m benchmarks.speed extending
    deps:
      - benchmarks/speed/extending.py
      - outputs/train-words/model
      - data/text
      - data/domain/biomedical
    outs:
      - outputs/benchmarks/speed-extending
  speed-steps:
    wdir: ..
    cmd: python -m benchmarks.speed steps
    deps:
      - benchmarks/speed/steps.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
      - data/benchmarks
    outs:
      - outputs/benchmarks/speed-steps
  speed-orchestration:
    wdir: ..
    cmd: python -m benchmarks.speed orchestration
    deps:
      - benchmarks/speed/orchestration.py
    outs:
      - outputs/benchmarks/speed-orchestration
  speed-serving:
    wdir: ..
    cmd: python -m benchmarks.speed serving
    deps:
      - benchmarks/speed/serving.py
      - outputs/adapt-words/model
      - outputs/train-tagger/model
      - outputs/train-sentences/model
    outs:
      - outputs/benchmarks/speed-serving
  speed-scaling:
    wdir: ..
    cmd: python -m benchmarks.speed scaling
    deps:
      - benchmarks/speed/scaling.py
      - outputs/corpus
      - outputs/train-words/model
    outs:
      - outputs/benchmarks/speed-scaling
  results-words:
    wdir: ..
    cmd: python -m benchmarks.collect words
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/tables
      - outputs/benchmarks/ranking
    outs:
      - benchmarks/results/words.md:
          cache: false
  results-extending:
    wdir: ..
    cmd: python -m benchmarks.collect extending
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/written
      - outputs/benchmarks/encoder
      - outputs/benchmarks/tokens-threshold
      - outputs/benchmarks/tokens-long_forms
      - outputs/benchmarks/tokens-tweets
      - outputs/benchmarks/tokens-rare_words
      - outputs/benchmarks/tokens-code_names
      - outputs/benchmarks/tokens-no_harm
      - outputs/benchmarks/speed-extending
    outs:
      - benchmarks/results/extending.md:
          cache: false
  results-glossary:
    wdir: ..
    cmd: python -m benchmarks.collect glossary
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/glossary-quality
      - outputs/benchmarks/glossary-speed
    outs:
      - benchmarks/results/glossary.md:
          cache: false
  results-tagger:
    wdir: ..
    cmd: python -m benchmarks.collect tagger
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/tagger-tables
    outs:
      - benchmarks/results/tagger.md:
          cache: false
  results-classes:
    wdir: ..
    cmd: python -m benchmarks.collect classes
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/tagger-classes
    outs:
      - benchmarks/results/classes.md:
          cache: false
  results-tagger-encoder:
    wdir: ..
    cmd: python -m benchmarks.collect tagger-encoder
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/tagger-pretrained
      - outputs/benchmarks/tagger-tuning
      - outputs/benchmarks/tagger-joined
      - outputs/benchmarks/tagger-speed
    outs:
      - benchmarks/results/tagger-encoder.md:
          cache: false
  results-sentences:
    wdir: ..
    cmd: python -m benchmarks.collect sentences
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/sentences-comparison
      - outputs/benchmarks/sentences-objectives
      - outputs/benchmarks/sentences-speed
    outs:
      - benchmarks/results/sentences.md:
          cache: false
  results-search:
    wdir: ..
    cmd: python -m benchmarks.collect search
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/search-quality
      - outputs/benchmarks/search-glossary
      - outputs/benchmarks/search-typos
      - outputs/benchmarks/search-adding
      - outputs/benchmarks/search-encoders
      - outputs/benchmarks/search-speed
      - outputs/benchmarks/search-scale
    outs:
      - benchmarks/results/search.md:
          cache: false
  results-speed:
    wdir: ..
    cmd: python -m benchmarks.collect speed
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/speed-store
      - outputs/benchmarks/speed-reading
      - outputs/benchmarks/speed-steps
      - outputs/benchmarks/speed-orchestration
      - outputs/benchmarks/speed-serving
      - outputs/benchmarks/speed-scaling
    outs:
      - benchmarks/results/speed.md:
          cache: false
  languages-words:
    wdir: ..
    cmd: python -m benchmarks.languages words
    deps:
      - benchmarks/languages/words.py
      - data/benchmarks/ud
    outs:
      - outputs/benchmarks/languages-words
  languages-tagger:
    wdir: ..
    cmd: python -m benchmarks.languages tagger
    deps:
      - benchmarks/languages/tagger.py
      - data/benchmarks/multiged-de
    outs:
      - outputs/benchmarks/languages-tagger
  results-languages:
    wdir: ..
    cmd: python -m benchmarks.collect languages
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/languages-words
      - outputs/benchmarks/languages-tagger
    outs:
      - benchmarks/results/languages.md:
          cache: false
  papers-hice_training:
    wdir: ..
    cmd: python -m benchmarks.papers hice_training
    deps:
      - benchmarks/papers/hice_training.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
    outs:
      - outputs/benchmarks/papers-hice_training
  papers-hice:
    wdir: ..
    cmd: python -m benchmarks.papers hice
    deps:
      - benchmarks/papers/hice.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
      - outputs/benchmarks/papers-hice_training
      - data/benchmarks/chimera
    outs:
      - outputs/benchmarks/papers-hice
  papers-hice_space:
    wdir: ..
    cmd: python -m benchmarks.papers hice_space
    deps:
      - benchmarks/papers/hice_space.py
      - outputs/corpus
      - data/large-vectors
      - data/benchmarks/chimera
    outs:
      - outputs/benchmarks/papers-hice_space
  papers-adaptation:
    wdir: ..
    cmd: python -m benchmarks.papers adaptation
    deps:
      - benchmarks/papers/adaptation.py
      - outputs/corpus
      - outputs/vectors
      - outputs/episodes
      - outputs/contexts
      - outputs/train-words/model
      - data/domain/pubmedqa
      - data/domain/biomedical
    outs:
      - outputs/benchmarks/papers-adaptation
  papers-tagger:
    wdir: ..
    cmd: python -m benchmarks.papers tagger
    deps:
      - benchmarks/papers/tagger.py
      - data/large-vectors
      - data/benchmarks/conll2010
      - data/benchmarks/fce
    outs:
      - outputs/benchmarks/papers-tagger
  papers-skip_thought:
    wdir: ..
    cmd: python -m benchmarks.papers skip_thought
    deps:
      - benchmarks/papers/skip_thought.py
      - benchmarks/papers/language_model.py
      - outputs/ingest/text.parquet
      - outputs/corpus
      - data/large-vectors
    outs:
      - outputs/benchmarks/papers-skip_thought
  results-papers:
    wdir: ..
    cmd: python -m benchmarks.collect papers
    deps:
      - benchmarks/collect.py
      - outputs/benchmarks/papers-hice
      - outputs/benchmarks/papers-hice_space
      - outputs/benchmarks/papers-adaptation
      - outputs/benchmarks/papers-tagger
      - outputs/benchmarks/papers-skip_thought
    outs:
      - benchmarks/results/papers.md:
          cache: false
