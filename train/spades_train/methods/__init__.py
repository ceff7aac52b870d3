"""What is learned from the hands. The built-in methods use only what a user's may."""
