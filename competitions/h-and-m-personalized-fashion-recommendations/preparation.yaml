preparation:
  read:
    path: transactions_train.csv
    columns: [t_dat, customer_id, article_id, price, sales_channel_id]
    types: {t_dat: category}
  tables:
    public/transactions_train.csv: train
    private/answers.csv: {rows: answers, sort: customer_id}
  files: {sample_submission.csv: public/, articles.csv: public/, customers.csv: public/, images: public/}
  settings: {days_before_last: 7}
