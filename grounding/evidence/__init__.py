"""How well regions match a sentence, and the answer that follows with no training."""
