"""`svib bench`: our steps and their peers, timed on the same inputs."""
