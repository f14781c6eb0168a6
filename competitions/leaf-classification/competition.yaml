name: Leaf Classification
summary: >-
  Identify 99 plant species from leaf silhouettes and features of their margin, shape and texture. Submit
  exactly `id` and a probability column for each species; each row must sum to 1 within 0.00001. The metric is
  multi-class log loss.
category: Image Classification
complexity: low
size_gb: 0.036
splits: [low, split75]
metric: multi-class-log-loss
is_lower_better: true
leaderboard:
  teams: 1596
  thresholds: {gold: 0.0, silver: 0.00791, bronze: 0.01526, median: 0.108345}

preparation:
  read: train.csv.zip!train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    public/test.csv: {drop: [species]}
    private/test.csv: {columns: [id], one_hot: species}
    public/sample_submission.csv: {columns: [id], uniform: true}
  media:
    - {from: "images.zip!images/{id}.jpg", train: public/images/, test: public/images/}
  folders: [private/images]
  classes: [
    Acer_Capillipes, Acer_Circinatum, Acer_Mono, Acer_Opalus, Acer_Palmatum, Acer_Pictum, Acer_Platanoids,
    Acer_Rubrum, Acer_Rufinerve, Acer_Saccharinum, Alnus_Cordata, Alnus_Maximowiczii, Alnus_Rubra,
    Alnus_Sieboldiana, Alnus_Viridis, Arundinaria_Simonii, Betula_Austrosinensis, Betula_Pendula,
    Callicarpa_Bodinieri, Castanea_Sativa, Celtis_Koraiensis, Cercis_Siliquastrum, Cornus_Chinensis,
    Cornus_Controversa, Cornus_Macrophylla, Cotinus_Coggygria, Crataegus_Monogyna, Cytisus_Battandieri,
    Eucalyptus_Glaucescens, Eucalyptus_Neglecta, Eucalyptus_Urnigera, Fagus_Sylvatica, Ginkgo_Biloba,
    Ilex_Aquifolium, Ilex_Cornuta, Liquidambar_Styraciflua, Liriodendron_Tulipifera,
    Lithocarpus_Cleistocarpus, Lithocarpus_Edulis, Magnolia_Heptapeta, Magnolia_Salicifolia, Morus_Nigra,
    Olea_Europaea, Phildelphus, Populus_Adenopoda, Populus_Grandidentata, Populus_Nigra, Prunus_Avium,
    Prunus_X_Shmittii, Pterocarya_Stenoptera, Quercus_Afares, Quercus_Agrifolia, Quercus_Alnifolia,
    Quercus_Brantii, Quercus_Canariensis, Quercus_Castaneifolia, Quercus_Cerris, Quercus_Chrysolepis,
    Quercus_Coccifera, Quercus_Coccinea, Quercus_Crassifolia, Quercus_Crassipes, Quercus_Dolicholepis,
    Quercus_Ellipsoidalis, Quercus_Greggii, Quercus_Hartwissiana, Quercus_Ilex, Quercus_Imbricaria,
    Quercus_Infectoria_sub, Quercus_Kewensis, Quercus_Nigra, Quercus_Palustris, Quercus_Phellos,
    Quercus_Phillyraeoides, Quercus_Pontica, Quercus_Pubescens, Quercus_Pyrenaica, Quercus_Rhysophylla,
    Quercus_Rubra, Quercus_Semecarpifolia, Quercus_Shumardii, Quercus_Suber, Quercus_Texana,
    Quercus_Trojana, Quercus_Variabilis, Quercus_Vulcanica, Quercus_x_Hispanica, Quercus_x_Turneri,
    Rhododendron_x_Russellianum, Salix_Fragilis, Salix_Intergra, Sorbus_Aria, Tilia_Oliveri,
    Tilia_Platyphyllos, Tilia_Tomentosa, Ulmus_Bergmanniana, Viburnum_Tinus, Viburnum_x_Rhytidophylloides,
    Zelkova_Serrata
    ]

grading:
  id: id
  columns: exact
  range: [0, 1]
  row_sum: {tolerance: 1.1e-5}
  metric: log_loss

defects:
  - kind: other
    text: >-
      Rows that do not sum to 1 are rejected, although the official description says that they are rescaled.
    fix: Each row is divided by its sum.
  - kind: other
    text: >-
      Probabilities are clipped at 2.2e-16 where Kaggle used 1e-15, so a certain mistake costs slightly more.
    fix: They are clipped at 1e-15.
  - kind: other
    text: The test set has about one row for each class, so scores are noisy.

corrected:
  grading: {row_sum: null, metric: log_loss_of_shares}

checksums:
  zip: 043bdec7fadb7922978b7484217b6007
  public:
    sample_submission.csv: e9fbff4eafce74b4905feffdaa9e5859
    test.csv: 52a1b1a2b6fb392986b9579dd52036c7
    train.csv: 02920a969976f89192a3d1c03a30cd2c
  private:
    test.csv: 028b4798af4eeafc69ab98b22dc2c70a
  assets:
    description.md: 7b57af084dd30eb953dc8aacdf48372b2c190f5118fb2217a2390b82c98092b7
    description_obfuscated.md: 481490b6b321f95b1e1f67aa0b64890f9e0a0a6183915418dad7f01fd4a1a584
    kernels.txt: ba33127a2d62dbe1388716e52c68b2f183157688aa091d8ae5765de4596c4324
    leaderboard.csv: d5f3dc57f971ea476f1e43ea68ec5f184f0ecb41f56528335d0a1add5eeb19a9
