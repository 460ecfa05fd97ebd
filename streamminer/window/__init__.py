"""What is in the window, and exact counts as it slides."""
