# A section for each stage, then three for the whole workspace. null means "suit it to the corpus", or "no limit".

ingest:
  language: null # a code such as de, for sentences, case, stems and stop words; detected
  text_column: null # of tables; found by its name or its content
  encoding: null # such as cp1251; detected when a file is not UTF-8
  sheet: null # of a workbook; the longest visible one

vectors: # skip-gram; not used when data/vectors/ holds a file
  dimensions: null # 300; 100 under two million tokens
  window: 5
  min_count: null # 10; 5 under two million tokens
  negative: 5
  epochs: null # 5; 10 under two million tokens
  fresh_share: 0.25 # documents that the vectors never see; all scores come from them
  workers: 1 # more is faster, but no two runs are then the same
  seed: 0

episodes:
  min_count: 16 # of a target word; lowered as far as 4 when that gives under 2,000 targets
  max_occurrences: 1000 # about this many are indexed for each word
  dev_share: 0.06
  gate_share: 0.06
  test_share: 0.12

contexts:
  seed: 0 # which sentences the held-out words get

train-words:
  preset: null # paper gives each key below that is at its default the authors' value
  architecture: narrow # or published, the authors' network; or paper, a lighter form of that
  window: 12 # tokens on each side
  width: 48 # narrow only
  layers: 0 # of self-attention among a context's tokens
  heads: 3
  hidden: 384 # narrow only
  spelling: true
  encoder: null # a pretrained transformer that reads the contexts too: a hub name, or a folder that stays as it is
  placement: true # train the placer, by which searches find the written vectors
  loss: contrastive # or cosine
  negatives: 2048
  sharpness: 27.0 # cosines are multiplied by this in the contrastive loss
  frequency_power: 0.5 # a word is drawn in proportion to its indexed occurrences to this power
  fresh_finish: 0.15 # the last share of training, which reads fresh text only
  batch_size: 512
  learning_rate: 0.003
  weight_decay: 0.05
  steps: null
  minutes: null # replaces steps; the model then depends on the machine's speed
  seed: 0

adapt-words: # onto data/domain/
  method: fine-tune # or maml
  steps: 300 # batches of the new corpus; 0 skips adaptation
  minutes: null
  learning_rate: 0.001
  meta_batches: 16 # maml: so many batches make one update,
  adam_steps: 4 # each after so many steps on data/text/,
  adam_rate: 0.0005 # at this rate
  second_order: false # maml: the exact gradient instead, of one batch
  inner_steps: 1 # second order: after so many plain steps,
  inner_rate: 0.01 # at this rate
  batch_size: 128
  seed: 0

evaluate-words:
  split: test # use dev while you tune

extend:
  min_count: 2
  exclude: null # a regular expression
  max_words: null
  max_contexts: 1000 # for one word, drawn at random
  min_confidence: 0.0
  seed: 0

train-tagger: # on data/labelled/ and data/corrections/
  preset: null # paper gives each key below that is at its default the authors' value
  columns: # found from the files, unless given here
    text_column: null
    encoding: null
    sheet: null
    language: null # that of ingest, or else detected
    label_columns: []
    positive: [] # the labels to highlight
  words_model: null # gives unknown words a vector; a version such as models:/words/1, or a folder that stays as it is
  encoder: null # a hub name or a folder; null is none, but one class to a row gets the language's default
  tune_encoder: false
  head: linear # on an encoder, with noisy-or; or lstm, the network that is used without one; or published
  objective: noisy-or # or attention, with the paper's three losses
  token_loss_weight: 0.01 # attention only: of the losses on the lowest and the highest token
  attention_power: 1.0 # attention only: scores are raised to this before they are normalised
  members: 1 # networks whose scores are averaged
  word_width: 32 # of the vectors that it learns itself
  letter_width: 48
  lstm_width: 64 # in each direction
  hidden: 128
  dropout: 0.5
  batch_size: null # 64; 32 under 4,000 rows; 128 for linear heads
  learning_rate: 0.002
  steps: null # seven passes, or about that
  minutes: null
  seed: 0

evaluate-tagger:
  trained_baselines: true # with gold tokens or spans, also train the gradient baseline and the ceiling

train-sentences: # on data/text/
  preset: null # paper gives each key below that is at its default the authors' value
  encoder: null # one to adapt, such as sentence-transformers/all-MiniLM-L6-v2; then only steps, minutes and seed count
  words_model: null # for words that the base vectors lack; pinned as for the tagger
  objective: contrastive # or decode, as Skip-Thought does
  directions: bi # or uni, or combine for one of each
  pooling: max # or last
  join_words: true # add the mean word vector
  word_width: null # that of the base vectors
  width: 512 # of the GRU; two directions share it
  vocabulary: 20000 # words with a learned vector
  max_tokens: 30 # of a sentence in training; encoding reads all
  expansion: true # other words enter through a linear map from the base vectors
  softmax: adaptive # decode only; or full
  sharpness: 12.0 # contrastive only: cosines are multiplied by this
  batch_size: 384 # sentences
  run_length: 16 # consecutive pairs that are drawn together
  optimiser: muon # or adam
  learning_rate: 0.003
  learned_share: 0.6 # the weights end this far along the way from their start to where training took them
  steps: null # three passes, up to 3,000 steps; 0 skips this model
  minutes: null
  seed: 0

evaluate-sentences:
  split: test # of the suite; use dev while you tune

train-tokens: # from data/domain/, or else data/text/
  encoder: null # the pretrained model to give new tokens: a hub name, or a folder that stays as it is; null skips this
  reader: null # the masked language model that explains them; the encoder itself, or else distilbert; or none
  min_count: 2
  exclude: null # a regular expression
  max_words: null # to weigh, the most frequent first; 1,000
  steps: 12 # of training the new rows
  minutes: null
  seed: 0

documents: # data/documents/, for the glossary and the index
  language: null # detected
  id_column: null # of tables; id, _id or the row's number
  text_columns: [] # every column of prose
  encoding: null
  sheet: null

train-glossary: # with the decisions in data/glossary/
  pretrained: null # download two models for slang and a better order of terms; true if data/documents/ has files
  other_words: 2000000 # about this many words of data/domain/ and data/text/ are read too

train-index:
  encoder: null # a hub name, or a folder that stays as it is; the language's default

register-words:
  promote: auto # or manual: a better challenger waits for `fewword models promote`
  seed_noise: null # the gain that a seed alone may give; measured when a challenger looks better
  noise_seeds: 2 # further trainings that measure it

register-tagger:
  promote: auto
  seed_noise: null
  noise_seeds: 2

register-sentences:
  promote: manual # a new encoder moves every vector
  seed_noise: null
  noise_seeds: 2

register-tokens:
  promote: auto
  seed_noise: null
  noise_seeds: 2

register-glossary:
  promote: auto

register-index:
  promote: auto
  most_removed: 0.2 # an index that has lost a larger share of the champion's documents waits for a person

registry:
  prefix: "" # of the registered names: team- gives team-words

retrain:
  settle_seconds: 30.0 # data/ must be still for this long
  patience_minutes: 60.0 # give up if it never is
  publish_to: published # the folder of the extended vector file and encoder
  keep_published: true # false gives every new word a new vector at each publication
  push: true # to the default DVC remote, if there is one
  notify: null # a Prefect notification block for the alarms, such as slack-webhook/ops

compute: # no stage reruns when these change
  checkpoint_seconds: 60.0
  device: null # cpu, cuda or cuda:N; a GPU if there is one
  engine: local # or ray, for ingest shards and independent trainings; needs the ray extra
  ray_address: null # a running cluster; without one, a local cluster of ray_workers
  ray_workers: 2
  processes: 1 # more share each training batch, through torchrun
  torchrun_options: [] # for several machines
