"""Hosted models: a registry of providers, and a module for each wire format."""
