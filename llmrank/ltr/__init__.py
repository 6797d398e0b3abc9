"""Learning to rank on features: LambdaMART, a cross network, pointwise GBDT and RankSVM."""

from llmrank.ltr.examples import Examples, from_candidates, from_clicks, read_letor
from llmrank.ltr.ranker import FeatureRanker

__all__ = ["Examples", "FeatureRanker", "from_candidates", "from_clicks", "read_letor"]
