"""Each experiment's table and figure. Published numbers are those that the papers print."""
