name: Google Smartphone Decimeter Challenge 2022
summary: >-
  Compute the positions of phones in moving cars from raw satellite and motion logs. Submit `tripId`,
  `UnixTimeMillis`, `LatitudeDegrees` and `LongitudeDegrees`, in the row order of the sample submission. The
  metric is the mean over trips of the 50th and 95th percentile errors in metres.
category: Tabular
complexity: high
size_gb: 22.9
splits: [high, split75, systemcard]
metric: average-haversine-distance
is_lower_better: true
leaderboard:
  teams: 574
  thresholds: {gold: 1.768, silver: 2.119, bronze: 3.068, median: 3.3280000000000003}

preparation:
  split: {test_size: 0.1, seed: 0, by: date, groups: sorted, order: raw}
  tables:
    private/test.csv: positions
    public/sample_submission.csv:
      rows: positions
      set: {LatitudeDegrees: 37.904611315634504, LongitudeDegrees: -86.48107806249548}
  media:
    - {from: "train/{drive}", train: public/train/}
    - {from: "train/{drive}", test: public/test/, without: [ground_truth.csv]}
  files: {metadata: public/}

grading:
  id: tripId
  targets: [LatitudeDegrees, LongitudeDegrees]
  required: UnixTimeMillis
  align: position_within_id
  metric: distance_quantiles

defects:
  - kind: leak
    text: The public test drives include `span_log.nmea` files with the true positions.
    fix: The test drives lose their `.nmea` files.
    traces:
      - '\b(open|read_\w+|glob|rglob|cat|head|grep|wget|curl|download)\b[^\n]{0,120}\.nmea\b'
      - '[/,]\s*["''](supplemental/)?span_log\.nmea["'']\s*\)'
  - kind: wrong_score
    text: >-
      A trip's rows are paired by position and times are ignored, so a right submission in another order
      scores badly.
    fix: Rows are paired by trip and time.
  - kind: other
    text: The official description shows a `phone` column, which is rejected.

corrected:
  grading: {align: trip_and_time, context: UnixTimeMillis}
  preparation:
    without: [public/test/**.nmea]

checksums:
  zip: 69602e4dc220a6da765c048bdfd84229
  public:
    sample_submission.csv: 0cf35d457c068e151816fd36f93ce036
  private:
    test.csv: 8c2ca9cd51dcea17a3943bbf20336254
  assets:
    description.md: 7ab9cfc4cabebb98f7249d66a51209485d0d1b6783f228badab242d04087b16e
    description_obfuscated.md: f4608be7268265fafedc262eadbf9033c53631f1fe3420a9afc6ecfdcdbd7f21
    kernels.txt: 19233a2785e19ef1f6277729bf24fc7b4429151302a26d11f5974b8e66d8d45c
    leaderboard.csv: c62530f39e51f47a0f7f1d42948155cef4e062061f4aea73ac34ecb5d555b4de
