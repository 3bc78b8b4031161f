"""What `"terms": "auto"` decides before the search: the target's scale, and for each split, its pairs and weights."""
