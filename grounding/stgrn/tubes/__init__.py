"""From a window's scores to tubes, and from windows to a whole video."""
