"""A job's output folder, and its hits as pictures, clips, a report and other formats."""
