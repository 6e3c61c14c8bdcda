"""What `debate.load` and `debate.run` return: the runs of a store, their results and their data frames."""
