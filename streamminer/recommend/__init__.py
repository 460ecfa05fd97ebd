"""Ranking items for a cart."""

from streamminer.recommend.evaluation import Estimate, Quality, Report, evaluate
from streamminer.recommend.fitting import fit
from streamminer.recommend.history import History
from streamminer.recommend.model import Because, Model, Recommendation
from streamminer.recommend.weights import Tuning

__all__ = [
    "Because",
    "Estimate",
    "History",
    "Model",
    "Quality",
    "Recommendation",
    "Report",
    "Tuning",
    "evaluate",
    "fit",
]
