"""One module for each stack that runs a model. None imports its stack until it is used."""
