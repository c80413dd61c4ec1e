"""Each benchmark runs our code and its peer in one run, checks that they agree, and prints the ratio."""
