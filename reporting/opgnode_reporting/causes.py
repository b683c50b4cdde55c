"""Every cause that a report can state. They stand in one table, so that whoever loads a report can word them."""

from opgnode_reporting.reasons import Cause, Remedy

# Warnings about the image. Each is followed by NO_FINDINGS or by FORCED.
UPSIDE_DOWN = Cause(
    "upside_down", "The image seems to be upside down.", remedies=(Remedy.FLIP_TOP_BOTTOM, Remedy.READ_ANYWAY)
)
ROTATED_180 = Cause(
    "rotated_180",
    "The image seems to be upside down, most likely turned by {degrees} degrees.",
    remedies=(Remedy.TURN, Remedy.FLIP_TOP_BOTTOM, Remedy.READ_ANYWAY),
)
INVERTED = Cause(
    "inverted", "The image seems to be inverted, with bone dark.", remedies=(Remedy.SEND_AGAIN, Remedy.READ_ANYWAY)
)
UPSIDE_DOWN_AND_INVERTED = Cause(
    "upside_down_and_inverted",
    "The image seems to be upside down and inverted.",
    remedies=(Remedy.SEND_AGAIN, Remedy.READ_ANYWAY),
)
MIRRORED = Cause(
    "mirrored",
    "The image seems to be mirrored: its R or L is reversed or on the wrong side.",
    remedies=(Remedy.FLIP_LEFT_RIGHT, Remedy.READ_ANYWAY),
)
NOT_A_WHOLE_PANORAMIC = Cause("not_a_whole_panoramic", "The image does not look like a whole panoramic.")
IMPLAUSIBLE_ARCH = Cause("implausible_arch", "The teeth do not form a plausible arch.", remedies=(Remedy.READ_ANYWAY,))
NO_FINDINGS = Cause("no_findings", "No findings are given.")
FORCED = Cause("forced", "It was read at an operator's request: trust no side or number.")
"""A report with this warning is not trusted."""

# Other warnings.
CUT_OFF_LEFT = Cause("cut_off_left", "Anatomy is cut off on the patient's left.")
CUT_OFF_RIGHT = Cause("cut_off_right", "Anatomy is cut off on the patient's right.")
CUT_OFF_TEETH = Cause("cut_off_teeth", "Anatomy is cut off at teeth {teeth}.")
PARTLY_EXPOSED = Cause("partly_exposed", "Only part of the jaws was exposed.")
OUTSIDE_IMAGE = Cause("outside_image", "What is not in the image is not assessed.")
NO_TEETH = Cause("no_teeth", "No tooth was found. Check that the jaws really have none.")
"""A warning for the reader, which their signature answers."""
OTHER_PATIENT = Cause(
    "teeth_of_another_patient",
    "These teeth cannot be those of the patient's earlier radiograph. "
    "A lost tooth is back, or a treatment undone, at {teeth}. Check the patient and sides.",
    remedies=(Remedy.ASSIGN_PATIENT, Remedy.FLIP_LEFT_RIGHT),
)
YOUNGER_PATIENT = Cause(
    "teeth_of_a_younger_patient",
    "These teeth cannot be those of the patient's earlier radiograph. "
    "They look younger than they did, at {teeth}. Check the patient and sides.",
    remedies=OTHER_PATIENT.remedies,
)
UNKNOWN_CLASSES = Cause(
    "unknown_classes",
    "A model has classes that are no kind of finding, so they are not reported: {classes}.",
    remedies=(Remedy.CHECK_SETTINGS,),
)
PARTIAL_DRAFT = Cause(
    "partial_draft", "This draft gives only {details}. Any other finding is held back until a clinician signs."
)
CONSEQUENCES = (NO_FINDINGS, FORCED, OUTSIDE_IMAGE)
"""These say what follows from the warning before them, and are printed on its line."""

# Why something was not assessed.
NO_READING = Cause("no_reading", "no reading is given")
NUMBERING_OFF = Cause("numbering_off", "tooth numbering is switched off")
EXPERT_OFF = Cause("expert_off", "the expert is switched off")
NO_DETECTOR = Cause("no_detector", "there is no detector")
DEVELOPING = Cause("developing_dentition", "the dentition is developing")
CUT_OFF_THERE = Cause("cut_off_there", "the image is cut off there")
BLANKED_THERE = Cause("blanked_there", "the hosted model got the image with its margins blanked")
HELD_BACK = Cause("held_back", "held back until a clinician signs")
UNDECIDED = Cause("left_undecided", "the reader left it undecided")

# Notes on a finding, or why it is uncertain.
PLACE_OCCUPIED = Cause("place_occupied", "something tooth-like is at its place")
NO_ANATOMY = Cause("no_anatomy", "no anatomy was recognised")
EITHER_NUMBER = Cause("either_number", "the tooth beside the gap is {tooth_a} or {tooth_b}")
NOT_FORMED_YET = Cause("not_formed_yet", "it may not have formed yet")
WITHIN_BRIDGE = Cause("within_bridge", "it lies within a bridge")
TILT_FROM_VERTICAL = Cause("tilt_from_vertical", "axis {degrees} degrees from the image's vertical")
TILT_FROM_NEIGHBOUR = Cause("tilt_from_neighbour", "axis {degrees} degrees from the second molar's")
RENUMBERED = Cause("tooth_renumbered", "its tooth was given another number")
CONFIRMED_BY = Cause("confirmed_by", "confirmed by {models}")
BY_VOTES = Cause("by_votes", "by the votes of {models}")
UNCONFIRMED = Cause("unconfirmed", "no other source confirmed it")

# What became of a detection.
IMAGE_IN_DOUBT = Cause("image_in_doubt", "the image failed the plausibility check")
BELOW_THRESHOLD = Cause("below_threshold", "below the threshold")
UNKNOWN_CLASS = Cause("unknown_class", "its class is no kind of finding")
NUMBERED = Cause("numbered", "numbered")
OUTLINED = Cause("outlined", "outlined")
NO_FREE_NUMBER = Cause("no_free_number", "no free tooth number fits")
NUMBER_TAKEN = Cause("number_taken", "a likelier tooth has the number {tooth}")
SLIVER = Cause("sliver", "it is a sliver of a neighbouring tooth")
WEAK_IN_GAP = Cause("weak_in_gap", "too weak for a tooth, but it lies where one was not seen")
WEAK_OUTLINE = Cause("weak_outline", "below the threshold, but outlines the finding")
TOO_LARGE = Cause("outline_too_large", "its outline is too large for the tooth, and is not drawn")
OUTLINES = Cause("outlines_finding", "outlines the finding")
OUTLINES_NOTHING = Cause("outlines_nothing", "there is no finding for it to outline")
WEAK_IN_BRIDGE = Cause("weak_in_bridge", "below the threshold, but beside a crown or a pontic")
LIKELIER_RESTORATION = Cause("likelier_restoration", "another restoration is likelier on this tooth")
NONE_NUMBERED = Cause("none_numbered", "no tooth was numbered")
COVERS_TOOTH = Cause("covers_tooth", "covers the tooth")
COVERS_UNNUMBERED = Cause("covers_unnumbered", "covers a tooth that has no number")
CENTRE_IN_TOOTH = Cause("centre_in_tooth", "its centre lies in the tooth")
NEAREST_TOOTH = Cause("nearest_tooth", "the nearest tooth within reach")
OUT_OF_REACH = Cause("out_of_reach", "no tooth is within reach")
OFF_TOOTH = Cause("off_tooth", "such a lesion must lie on a tooth")
OFF_APEX = Cause("off_apex", "such a lesion must lie at an apex")
SPANS = Cause("spans", "spans {teeth}")
SPANS_NO_TOOTH = Cause("spans_no_tooth", "it spans no numbered tooth")
ON_THAT_SIDE = Cause("on_that_side", "lies on that side")
OVER_JAW = Cause("over_jaw", "lies over that jaw's teeth")
NEAREST_JAW = Cause("nearest_jaw", "the nearest anatomy is that jaw's")
NOT_ON_IMPLANT = Cause("not_on_implant", "not possible on an implant")
NOT_ON_PONTIC = Cause("not_on_pontic", "not possible on a pontic")
NORMAL_IN_CHILD = Cause("normal_in_child", "an unerupted tooth is normal in a developing dentition")
WORSE_GRADE = Cause("worse_grade", "a worse grade is reported")
TOOTH_CUT_OFF = Cause("tooth_cut_off", "the tooth is cut off")

# What became of a language model's vote.
CONFIRMED = Cause("confirmed", "confirmed")
NO_AGREEMENT = Cause("no_agreement", "no other source agrees")
CONTRADICTED = Cause("contradicted", "another finding there contradicts it")
MAP_HAS_TOOTH = Cause("map_has_tooth", "the detector's map has a tooth, an implant or a pontic there")
MAP_HAS_NO_TOOTH = Cause("map_has_no_tooth", "the detector's map has no tooth there")

# How a step of the language models' read ended.
OUT_OF_BUDGET = Cause("out_of_budget", "the budget was spent")
REPORTED = Cause("reported", "{reported} reported, {rejected} rejected")
PLANNED = Cause("planned", "{count} tool calls")
NO_PLAN = Cause("no_plan", "no plan, so code chooses")
CALL_IGNORED = Cause("call_ignored", "a call to an unknown tool or tooth was ignored")
SUMMARY_ACCEPTED = Cause("summary_accepted", "accepted")
TIMED_OUT = Cause("model_timed_out", "it did not answer in time")
UNREACHABLE = Cause("model_unreachable", "it cannot be reached")
REQUEST_REFUSED = Cause(
    "request_refused",
    "it answered HTTP {status}; if its context is too small, enlarge that, or lower max_tokens or image_px",
)
HTTP_ERROR = Cause("model_http_error", "it answered HTTP {status}")
NO_COMPLETION = Cause("no_completion", "its answer is not a chat completion")
MODEL_REFUSED = Cause("model_refused", "it refused")
TOKENS_USED_UP = Cause("tokens_used_up", "it used up max_tokens before it began to answer")
REPLY_EMPTY = Cause("reply_empty", "its answer was empty")
REPLY_CUT_SHORT = Cause("reply_cut_short", "its answer was cut short")
REPLY_NOT_JSON = Cause("reply_not_json", "its answer was not JSON")
REPLY_OFF_SCHEMA = Cause("reply_off_schema", "its answer did not follow the schema")
REPLY_OFF_VOCABULARY = Cause("reply_off_vocabulary", "its answer held nothing of the vocabulary")

# Limits, and notes on the language models.
REPLACED_EXPERT = Cause("replaced_expert", "The {expert} expert is {model}, with limits of its own.")
SITE_MODEL = Cause(
    "site_model", "{model} replaces the standard weights for {classes}. Their measured accuracy does not apply to it."
)
JOINED_MODEL = Cause(
    "joined_model", "{model} joins the standard weights for {classes}. Their measured accuracy does not apply to that."
)
CALIBRATED = Cause("calibrated", "Confidences for {classes} are calibrated on {studies} of the site's signed reports.")
CLASSES_LEFT_OUT = Cause("classes_left_out", "These classes of {model} are not reported: {classes}.")
VOTES_UNMEASURED = Cause(
    "votes_unmeasured",
    "Findings that rest on language models' votes have no measured accuracy, and their regions are estimates.",
)
ALSO_READ_BY = Cause("also_read_by", "Also read by {models}, under the {policy} policy.")
NO_USABLE_READING = Cause(
    "no_usable_reading", "No language model gave a usable reading, so this report rests on the detectors alone."
)
TEXT_NOT_BLANKED = Cause(
    "text_not_blanked",
    "No language model was shown the image: its header says that it has burnt-in text, and none was found to blank.",
)
LOOKS_FAILED = Cause("looks_failed", "Model {model} failed {count} of its looks: {error}.")
BUDGET_SPENT = Cause("budget_spent", "The budget ran out before the models had finished.")
