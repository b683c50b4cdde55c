"""From labelled radiographs to a weights folder."""
