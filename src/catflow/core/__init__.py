"""Errors, settings, files and programs: what every other package stands on."""
