preparation:
  split: {test_size: 0.2, seed: 0}
  real_rows: {answers: 1216}
  tables:
    public/essential_data/CVfolds_2.txt: folds
    public/essential_data/rec_id2filename.txt: names
    private/answers.csv: answers
    public/sample_submission.csv: {rows: answers, sort: Id, set: {Probability: 0}}
  files:
    mlsp_contest_dataset.zip!mlsp_contest_dataset/essential_data/species_list.txt: public/essential_data/
    mlsp_contest_dataset.zip!mlsp_contest_dataset/supplemental_data/segment_clusters.bmp:
      public/supplemental_data/
    mlsp_contest_dataset.zip!mlsp_contest_dataset/supplemental_data/segment_mosaic.bmp:
      public/supplemental_data/
  folders: [public/supplemental_data/segmentation_examples]
