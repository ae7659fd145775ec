"""Commands that judge a potential."""

COMMANDS: list = []
