"""The last days' purchases are the answers."""

from collections import defaultdict
from datetime import date, timedelta

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    purchases = job.read()
    days = {text: date.fromisoformat(text) for text in purchases["t_dat"].unique()}
    first = max(days.values()) - timedelta(days=job.settings["days_before_last"])
    _, test = job.divide(purchases, purchases["t_dat"].isin([text for text in days if days[text] >= first]))
    baskets = defaultdict(list)
    for customer, article in zip(test["customer_id"], test["article_id"], strict=True):
        baskets[customer].append(str(article))
    rows = [(customer, " ".join(articles)) for customer, articles in baskets.items()]
    job.parts["answers"] = pd.DataFrame(rows, columns=["customer_id", "prediction"])
