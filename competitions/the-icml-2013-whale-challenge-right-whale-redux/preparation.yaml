preparation:
  tables:
    private/test.csv: test
    public/sampleSubmission.csv: {set: {probability: 0}}
  media:
    - from: train2.zip!train2/{@name}
      train: public/train2.zip!train2/{clip}
      test: public/test2.zip!test2/{clip}
  folders: [public/train2.zip!train2, public/test2.zip!test2]
  settings: {train_days: 2, test_days: 2}
