"""Pure functions on arrays that choose images: strata, folds, balanced twins."""
