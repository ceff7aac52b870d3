"""What one seat knows, laid out for a learner, a program or a person."""
