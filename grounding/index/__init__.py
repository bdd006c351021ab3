"""What the models saw of each video: the entries, their catalogue, and the indexer."""
