"""The candidates to try, their validated scores, and the choice among them."""
