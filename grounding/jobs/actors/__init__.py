"""Ray's actors, their pools, and what they tell each other."""
