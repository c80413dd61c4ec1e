"""Words, and the English resources that know them: WordNet, CMUdict and word vectors."""
