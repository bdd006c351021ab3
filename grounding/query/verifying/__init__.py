"""A second look at the best hits, by a vision-language model."""
