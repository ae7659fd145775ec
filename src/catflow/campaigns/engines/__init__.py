"""What runs the planner's jobs: jobflow's local runner, jobflow-remote or FireWorks."""
