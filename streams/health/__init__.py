"""The fold from scores to routes."""
