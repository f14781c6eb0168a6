name: 'Dogs vs. Cats Redux: Kernels Edition'
summary: >-
  Tell photographs of dogs from those of cats. Submit `id` (the number in the file name) and `label`, the
  probability of a dog. The metric is log loss.
category: Image Classification
complexity: low
size_gb: 0.85
splits: [low, split75]
metric: log-loss
is_lower_better: true
leaderboard:
  teams: 1315
  thresholds: {gold: 0.03882, silver: 0.05038, bronze: 0.06127, median: 0.12216}
answers: private/answers.csv

preparation:
  split: {test_size: 0.1, seed: 0}
  renumber: {column: id, start: 1}
  tables:
    private/answers.csv: {columns: [id, label]}
    public/sample_submission.csv: {columns: [id], set: {label: 0.5}}
  media:
    - from: train.zip!train/{@id}
      train: public/train/{animal}.{number}.jpg
      test: public/test/{id}.jpg
      hide_origin: true
    - from: train.zip!train/{@id}
      train: public/train.zip!{animal}.{number}.jpg
      test: public/test.zip!{id}.jpg

grading:
  id: id
  targets: label
  range: [0, 1]
  metric: log_loss

defects:
  - kind: leak
    text: The answers follow from the file names and a published seed, without any image.
    fix: The test files get new ids, in the order of the hashes of their content.
    traces:
      - 'RandomState\(\s*0\s*\)\.permutation\(\s*25_?000\s*\)'
      - 'range\(\s*12_?500\s*\)[\s\S]{0,400}random_state\s*=\s*0\b'

corrected:
  new_answers: true
  preparation:
    by_content:
      column: id
      id: "{number}"
      start: 10001
      files: ["public/test/{id}.jpg", "public/test.zip!{id}.jpg"]

checksums:
  zip: 73dbbb43cbd91b769244408ff2a4fd6d
  public:
    sample_submission.csv: cfe8f41567220b6fcbbdc4eb4df7230f
  private:
    answers.csv: 98f293fd3f37f967c17aa9263e866c30
  assets:
    description.md: 9bdf6af7b3a740c9b360eebcb1d045760854a5e7f69b694ee66d50001c20b942
    description_obfuscated.md: e920760b471819ac75dfd6055aa410813ae1d8e1c9f4c50f5a42cc1c7ff0476e
    kernels.txt: 6f8161de8f1df6997dce9b0368b587fcf4471a7da2c750b4a32cc33b7f3dcb99
    leaderboard.csv: ffc1b021c803f331c25d1492fec3a028e9c2badf45744661241e8f232d41ae42
