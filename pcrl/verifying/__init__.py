"""pcrl verify: a check of a plan that shares no code with the planner."""
