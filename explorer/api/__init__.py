"""The public names: thin facades over the layers below."""
