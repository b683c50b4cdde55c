"""Why an edit or a signature is refused."""

from opgnode_reporting.reasons import Cause

NO_READING = Cause("edit_without_reading", "no reading was given for this image, so there is nothing to edit")
NOT_IN_REPORT = Cause("edit_of_nothing", "{name} is not in the report")
NOT_POSSIBLE_THERE = Cause("edit_not_in_vocabulary", "{triple} is not in the vocabulary")
NUMBER_TAKEN = Cause("edit_number_taken", "two teeth would have the number {tooth}")
OUTSIDE_IMAGE = Cause("edit_outside_image", "a box or a measurement does not lie inside the image")
WORDS_MISSING = Cause("edit_words", "only a finding in your own words takes a text, and it needs one")
NOTHING_CHANGED = Cause("sign_unchanged", "nothing has changed since it was signed")
CHANGED_SINCE_SHOWN = Cause(
    "sign_changed", "the report has changed since it was shown, perhaps by an earlier radiograph; look at it again"
)
SIGNED_MEANWHILE = Cause("sign_overtaken", "{signer} has signed revision {revision} meanwhile; look at that first")
WITHDRAWN = Cause("sign_withdrawn", "the study has been withdrawn, so it cannot be signed")
NOT_READY = Cause("sign_not_ready", "revision {revision} is being made; look at it again in a moment")
NO_NAME = Cause(
    "sign_without_name",
    "a report is signed by name, and your login has none; have it added at the provider or on the node",
)
