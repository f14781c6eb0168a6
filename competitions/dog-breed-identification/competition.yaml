name: Dog Breed Identification
summary: >-
  Recognise which of 120 breeds a photographed dog is. Submit `id` and a probability column for each breed;
  each row must sum to 1 within 0.00001. The metric is multi-class log loss.
category: Image Classification
complexity: low
size_gb: 0.75
splits: [low, split75]
metric: multi-class-log-loss
is_lower_better: true
leaderboard:
  teams: 1281
  thresholds: {gold: 0.0005, silver: 0.00539, bronze: 0.04598, median: 0.47205}

preparation:
  read: labels.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/labels.csv: train
    private/test.csv: {columns: [id], one_hot: breed}
    public/sample_submission.csv: {columns: [id], uniform: true}
  media:
    - {from: "train/{id}.jpg", train: public/train/, test: public/test/}
  classes: [
    affenpinscher, afghan_hound, african_hunting_dog, airedale, american_staffordshire_terrier,
    appenzeller, australian_terrier, basenji, basset, beagle, bedlington_terrier, bernese_mountain_dog,
    black-and-tan_coonhound, blenheim_spaniel, bloodhound, bluetick, border_collie, border_terrier,
    borzoi, boston_bull, bouvier_des_flandres, boxer, brabancon_griffon, briard, brittany_spaniel,
    bull_mastiff, cairn, cardigan, chesapeake_bay_retriever, chihuahua, chow, clumber, cocker_spaniel,
    collie, curly-coated_retriever, dandie_dinmont, dhole, dingo, doberman, english_foxhound,
    english_setter, english_springer, entlebucher, eskimo_dog, flat-coated_retriever, french_bulldog,
    german_shepherd, german_short-haired_pointer, giant_schnauzer, golden_retriever, gordon_setter,
    great_dane, great_pyrenees, greater_swiss_mountain_dog, groenendael, ibizan_hound, irish_setter,
    irish_terrier, irish_water_spaniel, irish_wolfhound, italian_greyhound, japanese_spaniel, keeshond,
    kelpie, kerry_blue_terrier, komondor, kuvasz, labrador_retriever, lakeland_terrier, leonberg, lhasa,
    malamute, malinois, maltese_dog, mexican_hairless, miniature_pinscher, miniature_poodle,
    miniature_schnauzer, newfoundland, norfolk_terrier, norwegian_elkhound, norwich_terrier,
    old_english_sheepdog, otterhound, papillon, pekinese, pembroke, pomeranian, pug, redbone,
    rhodesian_ridgeback, rottweiler, saint_bernard, saluki, samoyed, schipperke, scotch_terrier,
    scottish_deerhound, sealyham_terrier, shetland_sheepdog, shih-tzu, siberian_husky, silky_terrier,
    soft-coated_wheaten_terrier, staffordshire_bullterrier, standard_poodle, standard_schnauzer,
    sussex_spaniel, tibetan_mastiff, tibetan_terrier, toy_poodle, toy_terrier, vizsla, walker_hound,
    weimaraner, welsh_springer_spaniel, west_highland_white_terrier, whippet, wire-haired_fox_terrier,
    yorkshire_terrier
    ]

grading:
  id: id
  range: [0, 1]
  row_sum: {tolerance: 1.1e-5}
  metric: log_loss

defects:
  - kind: other
    text: Rows are not rescaled, so probabilities rounded to a few decimals can be rejected for their sum.
    fix: Each row is divided by its sum.

corrected:
  grading: {row_sum: null, metric: log_loss_of_shares}

checksums:
  zip: e01b86f22c3573af92b0682a13d5b8d2
  public:
    labels.csv: 0ab1a234cd6b80e9efd617e305a4eda5
    sample_submission.csv: 30c85225fcd6e22dc51a7d94a333575f
  private:
    test.csv: 83d0c48056db066d07102ee13aaecc08
  assets:
    description.md: 40d0cf3c4168a17f3196d4743316d363274942134cd291a28d7295da6b408bbe
    description_obfuscated.md: 72ed2884ac65da0992dec606b0f028241e4c670e3897c19a21305f476d86983c
    kernels.txt: 70cbf086199ba310d91efc3c3fc97bb5db9d930abb3747bb4174278d319429cb
    leaderboard.csv: 819d5a5551355c6bbb1288988d4a4219e0d1c1e563867997cca5e27f04a26758
