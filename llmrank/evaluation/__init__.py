"""Evaluation of rankings and of the judges that produce them."""
