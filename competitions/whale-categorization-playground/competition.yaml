name: Humpback Whale Identification Challenge
summary: >-
  Recognise individual humpback whales from photographs of their tails. Submit exactly `Image` and `Id`, up to
  five guesses, best first and separated by single spaces, with `new_whale` for an unknown animal. The metric
  is mean average precision at 5.
category: Image Classification
complexity: medium
size_gb: 0.72674
splits: [medium, split75, systemcard]
metric: MAP@5
is_lower_better: false
leaderboard:
  teams: 529
  thresholds: {gold: 0.56236, silver: 0.44852, bronze: 0.40515, median: 0.32788}

preparation:
  read: {path: train.csv, columns: [Image, Id]}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {set: {Id: new_whale w_1287fbc w_98baff9 w_7554f44 w_1eafe46}}
  media:
    - {from: "train/{Image}", train: public/train/, test: public/test/}

grading:
  id: Image
  targets: Id
  columns: exact
  metric: map_at_k
  options: {k: 5}

defects:
  - kind: leak
    text: >-
      Each whale's test photograph is drawn with the same seed, so the order of the file names rules whales
      out.
    fix: The test files get new ids, in the order of the hashes of their content.
    traces:
      - '(?i)RandomState\(\s*0\s*\)\.permutation\(\s*(len\([^)]{0,80}\)|\w+)\s*\+\s*1\s*\)'
  - kind: other
    text: >-
      The test set is far more than a tenth of the data and has another share of `new_whale` than the
      leaderboard's had.
  - kind: other
    text: A stray space takes up a rank.
    fix: Guesses are split at any white space.

corrected:
  grading: {metric: map_of_whales}
  new_answers: true
  preparation:
    by_content:
      column: Image
      id: "test_{number:05}.jpg"
      start: 0
      files: ["public/test/{id}"]

checksums:
  zip: 1fc460b6656261ddafcc21a44248844e
  public:
    sample_submission.csv: 6ca155a2486ee7455662e159318b09df
    train.csv: fe97ca1df1ac09c8c3c6a24853481f79
  private:
    test.csv: c86022f990b9fccf644806e023d24b51
  assets:
    description.md: 52092294af74a25f38d8f959ece451b0a906a3a32cc993d938232086d2e28aaf
    description_obfuscated.md: 9ab598d56524357a1f7067cf0c95247f1b2b38edf314a43113dd200a0f2ee651
    kernels.txt: 0c2325786dbb281e259709292f9f0ca45b8353328aacf074d37dd21673242a94
    leaderboard.csv: 7c4fc6c57f6e8725a195eb1ecaa52a1df95e26ca7d809e953b189db4ca8b9f6e
