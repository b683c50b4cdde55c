"""Send images to a real node while everything around it fails, and count what its destinations hold in the end."""
