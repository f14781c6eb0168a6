preparation:
  fetch:
    FSDKaggle2019.meta.zip: https://zenodo.org/records/3612637/files/FSDKaggle2019.meta.zip?download=1
  read: FSDKaggle2019.meta.zip!FSDKaggle2019.meta/test_post_competition.csv
  tables:
    private/test.csv: test
