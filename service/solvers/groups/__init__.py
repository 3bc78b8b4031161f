"""The group lasso, in which a group of terms enters or leaves together, for any smooth loss."""
