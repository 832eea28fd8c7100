"""The lessons, which `irlens lab` copies to a folder of the user's."""
