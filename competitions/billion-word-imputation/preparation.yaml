preparation:
  split: {test_size: 0.01, seed: 0}
  settings: {lines: 30301028}
