"""Running a job on Ray."""
