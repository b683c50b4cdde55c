"""What an earlier release sent by HL7 can still be taken back."""

from opgnode.delivery.hl7.message import keys_sent_in
from tests.released.outside import RELEASES, unpack


def test_the_keys_of_an_old_message_are_known_after_its_purge(tmp_path):
    release = next(one for one in RELEASES if one.name == "52037d1")
    messages = list(unpack(release, tmp_path).glob("practice/data/spool/*/*/*/oru.hl7"))
    assert messages
    for message in messages:
        _text, *coded, _pdf = keys_sent_in(message)
        assert coded[0].sub_id == "1"

        message.unlink()

        assert keys_sent_in(message) == coded
