"""The Python side of each format in the folder formats/."""
