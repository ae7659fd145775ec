"""Recipes, the planner, the store and the local engine."""
