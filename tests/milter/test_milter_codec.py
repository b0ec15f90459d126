import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilterd.doors.milter import codec
from nbfilterd.doors.milter.codec import CONTINUE, Codec, Message, ProtocolError, Signal
from tests.support.doors import message
from tests.support.milter_client import negotiation, packet, packets


class Content(bytearray):
    write, close = bytearray.extend, bytearray.clear


def events(*pieces):
    reader, found = Codec(Content), []
    try:
        for piece in pieces:
            reader.feed(piece)
            found.extend(iter(reader.next_event, Signal.NEED_DATA))
    except ProtocolError as fault:
        found.append(str(fault))
    return found


def test_the_message_is_rebuilt_as_it_was_sent():
    raw = message(extra=b"X-Odd:no space\r\nX-Folded:  a\r\n\t\xe9 b\r\n", body=b"x" * 70_000 + b"\r\n")
    _, found = events(negotiation(), *packets(raw, ["Ada@example.test", "bob"]))
    assert (found.content, found.recipients, found.queue_id) == (raw, ["<Ada@example.test>", "<bob>"], "QUEUE1")


def test_a_server_without_no_reply_options_gets_a_reply_to_each_step():
    _, *replies, found = events(negotiation(options=0x7F), *packets(b"Subject:hi\r\n\r\nbody\r\n"))
    assert replies == [CONTINUE] * 5
    assert found.content == b"Subject: hi\r\n\r\nbody\r\n"


def test_an_aborted_message_leaves_nothing_to_the_next():
    first = packets(message(extra=b"X-Spam-Flag: YES\r\n"), ["bob"], login=b"bob")[:-1]
    assert events(negotiation(), *first, packet(b"A"), *packets(message())) == events(
        negotiation(), *packets(message())
    )


def test_recipients_of_an_abandoned_envelope_do_not_reach_the_next():
    abandoned = packet(b"M", b"<other@client.test>\0"), packet(b"R", b"<bob>\0")
    assert events(negotiation(), *abandoned, *packets(message())) == events(negotiation(), *packets(message()))


def test_copies_of_our_headers_are_counted_even_past_the_part_that_is_kept(monkeypatch):
    monkeypatch.setattr(codec, "MAX_HEADER_BYTES", 100)
    monkeypatch.setattr(codec, "MAX_BODY_BYTES", 100)
    raw = message(extra=b"X-Filler: x\r\n" * 100 + b"x-SPAM-flag : NO\r\n", body=b"y" * 100_000)
    _, found = events(negotiation(), *packets(raw))
    assert len(found.content) < 250
    assert found.incoming_stamps == {b"x-spam-flag": 1}


@pytest.mark.parametrize("stream", [b"EHLO client.test\r\n", b"\0\0\0\0\0", packet(b"?"), packet(b"O", b"\0")])
def test_what_is_not_the_protocol_is_an_error(stream):
    reader = Codec(Content)
    reader.feed(stream)
    with pytest.raises(ProtocolError):
        reader.next_event()


any_packet = st.builds(packet, st.sampled_from([bytes([c]) for c in b"DCHMRTLNBEAKUQ?"]), st.binary(max_size=20))


@settings(derandomize=True, deadline=None)
@given(st.lists(any_packet, max_size=20), st.integers(0, 0x1FFFFF), st.integers(1, 40), st.binary(max_size=8))
def test_the_events_are_the_same_however_the_bytes_are_split(further, options, step, trailing):
    stream = b"".join([negotiation(options), *packets(message()), *further, trailing])
    whole = events(stream)
    assert any(isinstance(event, Message) for event in whole)
    assert events(*[stream[at : at + step] for at in range(0, len(stream), step)]) == whole
