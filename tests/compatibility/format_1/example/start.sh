cp "$DATA_DIR/sample_submission.csv" "$SUBMISSION_DIR/submission.csv"
echo "seed $SEED"
sleep 3
[ "$SEED" -lt 2 ] || until [ -e "$DATA_DIR/gate" ]; do sleep 0.2; done
