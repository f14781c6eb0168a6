"""Where things lie among a try's artifacts, for the attempt that writes them and all who read them."""

SUBMISSION_KEY = "submission/submission.csv"
LOG_KEY = "logs/agent.log"
TRANSCRIPT_KEY = "transcript.jsonl"
NETWORK_LOG_KEY = "network.jsonl"
