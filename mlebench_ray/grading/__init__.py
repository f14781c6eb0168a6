"""Reading a submission, aligning it with the answers, scoring it, and the grading report."""
