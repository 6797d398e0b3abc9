"""Offline jobs that resume, stay under a cost limit, and never pay for an answer twice."""
