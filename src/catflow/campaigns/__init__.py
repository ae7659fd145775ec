"""The studies, the planner, the store and the engines."""
