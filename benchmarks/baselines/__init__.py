"""The methods that the papers compare STGRN with. docs/comparisons.md says how they were read."""
