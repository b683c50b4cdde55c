"""Rejection notes, as an archive sends them."""

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid


def note_for(image, title=codes.DCM.IncorrectModalityWorklistEntry):
    content = hd.ko.KeyObjectSelection(title, [image])
    return hd.ko.KeyObjectSelectionDocument([image], content, generate_uid(), 9, generate_uid(), 1)
