from mlebench_ray.grading.corrections import whole_word_jaccard
from mlebench_ray.grading.table import Pairs


def overlap_of_words(pairs: Pairs) -> float:
    """Corrected."""
    return whole_word_jaccard(pairs)
