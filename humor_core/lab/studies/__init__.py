"""A study: an experiment with its data and its members, as one file that another lab can open."""
