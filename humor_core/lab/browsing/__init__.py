"""Reading for people: examples, mistakes, the views in pages, and archives."""
