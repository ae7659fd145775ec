"""The kinds of campaign. `interface` says what the planner and the commands need of each."""
