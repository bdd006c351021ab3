"""How well each region fits each part of a sentence."""
