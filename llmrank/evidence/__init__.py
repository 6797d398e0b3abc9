"""Selection of the parts of each document that answer a query."""
