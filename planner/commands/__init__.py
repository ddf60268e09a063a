"""One module for each command, with the function that the API, the command line and studies call."""
