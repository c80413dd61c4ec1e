"""Reading what experiments have found: results, comparisons, mistakes, analyses and exports."""
