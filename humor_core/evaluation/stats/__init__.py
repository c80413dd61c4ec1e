"""Statistics: intervals, tests, agreement, importance, and how features relate to labels."""
