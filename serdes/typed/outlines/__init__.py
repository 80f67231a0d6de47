"""One module for each format, named like its folder, with `outline(schema)`."""
