"""The live explorers. Each is a package of its own, so that opening one does not load the other."""
