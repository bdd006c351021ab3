"""What is left to do of a job."""
