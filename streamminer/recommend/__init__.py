"""Ranking items for a cart."""

from streamminer.recommend.ranking import Because, Recommendation, Recommender

__all__ = ["Because", "Recommendation", "Recommender"]
