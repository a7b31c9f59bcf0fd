"""`pcrl plan` and `pcrl replan`: from a floor's map to routes that robots can load."""
